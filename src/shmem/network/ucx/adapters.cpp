#include "shmem/network/ucx/adapters.hpp"

#include <uct/api/uct.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace::shmem {
namespace {

// UCT_MD_FLAG_REG_DMABUF, which UCX 1.14 added.
constexpr std::uint64_t kRegistersDmaBuf = UCS_BIT(10);

bool has_network_device(uct_md_h domain) {
  uct_tl_resource_desc_t* devices = nullptr;
  unsigned count = 0;
  if (uct_md_query_tl_resources(domain, &devices, &count) != UCS_OK) return false;
  const bool found =
      std::any_of(devices, devices + count, [](auto& device) { return device.dev_type == UCT_DEVICE_TYPE_NET; });
  uct_release_tl_resource_list(devices);
  return found;
}

// One that has no keys only pretends to register.
bool registers(const uct_md_attr_t& domain, bool gpu_memory) {
  if (domain.rkey_packed_size == 0) return false;
  if (!gpu_memory) return (domain.cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_HOST)) != 0;
  return (domain.cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0 || (domain.cap.flags & kRegistersDmaBuf) != 0;
}

bool reaches(uct_component_h component, const char* name, bool gpu_memory) {
  uct_md_config_t* config = nullptr;
  if (uct_md_config_read(component, nullptr, nullptr, &config) != UCS_OK) return false;
  uct_md_h domain = nullptr;
  const ucs_status_t opened = uct_md_open(component, name, config, &domain);
  uct_config_release(config);
  if (opened != UCS_OK) return false;
  uct_md_attr_t attributes{};
  const bool found =
      uct_md_query(domain, &attributes) == UCS_OK && registers(attributes, gpu_memory) && has_network_device(domain);
  uct_md_close(domain);
  return found;
}

}  // namespace

bool an_adapter_reaches(bool gpu_memory) {
  uct_component_h* components = nullptr;
  unsigned count = 0;
  if (uct_query_components(&components, &count) != UCS_OK) return false;
  bool found = false;
  for (uct_component_h component : std::span(components, count)) {
    uct_component_attr_t attributes{.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    if (uct_component_query(component, &attributes) != UCS_OK) continue;
    std::vector<uct_md_resource_desc_t> domains(attributes.md_resource_count);
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attributes.md_resources = domains.data();
    if (uct_component_query(component, &attributes) != UCS_OK) continue;
    for (const uct_md_resource_desc_t& domain : domains)
      found = found || reaches(component, domain.md_name, gpu_memory);
  }
  uct_release_component_list(components);
  return found;
}

}  // namespace headrace::shmem
