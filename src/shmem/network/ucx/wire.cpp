#include "shmem/network/wire.hpp"

#include <poll.h>
#include <ucp/api/ucp.h>

#include <array>
#include <cstring>
#include <deque>

#include "base/error.hpp"
#include "shmem/network/ucx/adapters.hpp"

namespace headrace::shmem {
namespace {

constexpr unsigned kMessageId = 0;

void check(ucs_status_t status, const char* action) {
  if (status != UCS_OK) fail(Errc::peer_failed, "UCX could not {}: {}", action, ucs_status_string(status));
}

ucs_memory_type_t type_of(Local memory) { return memory.on_device() ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST; }

class UcxWire final : public Wire {
 public:
  UcxWire() {
    const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    check(ucp_init(&features, nullptr, &context_), "start");
    const ucp_worker_params_t threads{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    check(ucp_worker_create(context_, &threads, &worker_), "start a worker");
    check(ucp_worker_get_efd(worker_, &events_), "wait for events");
    const ucp_am_handler_param_t handler{
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = kMessageId,
        .cb = on_message,
        .arg = this};
    check(ucp_worker_set_am_recv_handler(worker_, &handler), "listen for messages");
  }

  // Every PE has stopped using its wire by now, so the connections simply go with the worker.
  ~UcxWire() override {
    for (std::vector<Key>& keys : keys_) {
      for (const Key& key : keys) {
        if (key.unpacked != nullptr) ucp_rkey_destroy(key.unpacked);
      }
    }
    ucp_worker_destroy(worker_);
    for (ucp_mem_h memory : exposed_) ucp_mem_unmap(context_, memory);
    ucp_cleanup(context_);
  }

  [[nodiscard]] std::string address() const override {
    ucp_worker_attr_t attributes{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    check(ucp_worker_query(worker_, &attributes), "tell its address");
    std::string packed(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
    ucp_worker_release_address(worker_, attributes.address);
    return packed;
  }

  void set_addresses(std::vector<std::string> addresses) override {
    addresses_ = std::move(addresses);
    endpoints_.resize(addresses_.size());
  }

  [[nodiscard]] bool has_adapter_for(Local memory) const override { return an_adapter_reaches(memory.on_device()); }

  // The key is the memory's address, then UCX's own.
  std::string expose(Local memory, std::uint64_t size) override {
    if (memory.on_device() && !knows_cuda()) return {};
    const ucp_mem_map_params_t range{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                   UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                     .address = memory.address,
                                     .length = size,
                                     .memory_type = type_of(memory)};
    ucp_mem_h registered = nullptr;
    if (ucp_mem_map(context_, &range, &registered) != UCS_OK) return {};
    exposed_.push_back(registered);
    void* packed = nullptr;
    std::size_t length = 0;
    check(ucp_rkey_pack(context_, registered, &packed, &length), "pack a key");
    std::string key(reinterpret_cast<const char*>(&memory.address), sizeof(std::uint64_t));
    key.append(static_cast<const char*>(packed), length);
    ucp_rkey_buffer_release(packed);
    return key;
  }

  void set_keys(Region region, std::vector<std::string> keys) override {
    for (std::string& key : keys) keys_[static_cast<std::size_t>(region)].push_back({std::move(key)});
  }

  [[nodiscard]] bool has_key(int pe, Region region) const override {
    const std::vector<Key>& keys = keys_[static_cast<std::size_t>(region)];
    return !keys.empty() && !keys[pe].packed.empty();
  }

  void write(const Target& to, Local from, std::uint64_t bytes, Done done) override {
    const Key& key = key_of(to);
    start("write", std::move(done), type_of(from), [&](Request&, ucp_request_param_t& how) {
      return ucp_put_nbx(endpoint(to.pe), from.address, bytes, key.start + to.place.offset, key.unpacked, &how);
    });
  }

  void read(Local to, const Target& from, std::uint64_t bytes, Done done) override {
    const Key& key = key_of(from);
    start("read", std::move(done), type_of(to), [&](Request&, ucp_request_param_t& how) {
      return ucp_get_nbx(endpoint(from.pe), to.address, bytes, key.start + from.place.offset, key.unpacked, &how);
    });
  }

  void flush(std::optional<int> pe, Done done) override {
    start("complete writes", std::move(done), UCS_MEMORY_TYPE_HOST, [&](Request&, ucp_request_param_t& how) {
      return pe ? ucp_ep_flush_nbx(endpoint(*pe), &how) : ucp_worker_flush_nbx(worker_, &how);
    });
  }

  void send(int pe, const Header& header, std::span<const std::byte> data, Done done) override {
    start("send", std::move(done), UCS_MEMORY_TYPE_HOST, [&](Request& request, ucp_request_param_t& how) {
      request.header = header;
      return ucp_am_send_nbx(endpoint(pe), kMessageId, &request.header, sizeof header, data.data(), data.size(), &how);
    });
  }

  void receive(const Message& message, std::byte* into, Done done) override {
    start("receive", std::move(done), UCS_MEMORY_TYPE_HOST, [&](Request&, ucp_request_param_t& how) {
      how.cb.recv_am = [](void* handle, ucs_status_t status, std::size_t, void* request) {
        on_end(handle, status, request);
      };
      return ucp_am_recv_data_nbx(worker_, message.descriptor, into, message.size, &how);
    });
  }

  // UCX's callbacks only take notes, so that what follows from them may call UCX again, and may throw.
  bool progress(const std::function<void(Message)>& deliver) override {
    const bool moved = ucp_worker_progress(worker_) != 0 || !arrived_.empty() || !ended_.empty();
    for (; !arrived_.empty(); arrived_.pop_front()) deliver(std::move(arrived_.front()));
    for (; !ended_.empty(); ended_.pop_front()) {
      const Request& request = *ended_.front();
      check(request.status, request.action);
      if (request.done) request.done();
    }
    return moved;
  }

  bool prepare_to_sleep() override { return ended_.empty() && ucp_worker_arm(worker_) == UCS_OK; }
  void sleep() override {
    pollfd events{events_, POLLIN, 0};
    ::poll(&events, 1, -1);
  }
  void wake() override { ucp_worker_signal(worker_); }

 private:
  struct Key {
    std::string packed;
    std::uint64_t start = 0;
    ucp_rkey_h unpacked = nullptr;
  };

  struct Request {
    UcxWire* wire;
    const char* action;
    Done done;
    ucs_status_t status = UCS_OK;
    Header header;
  };

  [[nodiscard]] bool knows_cuda() const {
    ucp_context_attr_t attributes{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context_, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
  }

  ucp_ep_h endpoint(int pe) {
    if (endpoints_[pe] == nullptr) {
      const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                 .address = reinterpret_cast<const ucp_address_t*>(addresses_[pe].data())};
      check(ucp_ep_create(worker_, &peer, &endpoints_[pe]), fmt::format("connect to PE {}", pe).c_str());
    }
    return endpoints_[pe];
  }

  const Key& key_of(const Target& target) {
    Key& key = keys_[static_cast<std::size_t>(target.place.region)][target.pe];
    if (key.unpacked == nullptr) {
      std::memcpy(&key.start, key.packed.data(), sizeof key.start);
      check(ucp_ep_rkey_unpack(endpoint(target.pe), key.packed.data() + sizeof key.start, &key.unpacked),
            "unpack a key");
    }
    return key;
  }

  template <class Call>
  void start(const char* action, Done done, ucs_memory_type_t memory, const Call& call) {
    auto request = std::make_unique<Request>(Request{this, action, std::move(done)});
    ucp_request_param_t how{};
    how.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    how.cb.send = on_end;
    how.user_data = request.get();
    how.memory_type = memory;
    const ucs_status_ptr_t result = call(*request, how);
    if (UCS_PTR_IS_PTR(result)) {
      std::ignore = request.release();  // Until on_end.
    } else {
      request->status = UCS_PTR_STATUS(result);
      ended_.push_back(std::move(request));
    }
  }

  static void on_end(void* handle, ucs_status_t status, void* ours) {
    auto* request = static_cast<Request*>(ours);
    request->status = status;
    request->wire->ended_.emplace_back(request);
    ucp_request_free(handle);
  }

  static ucs_status_t on_message(void* wire, const void* header, std::size_t header_size, void* data, std::size_t size,
                                 const ucp_am_recv_param_t* how) {
    if (header_size != sizeof(Header)) return UCS_OK;
    Message& message = static_cast<UcxWire*>(wire)->arrived_.emplace_back();
    std::memcpy(&message.header, header, header_size);
    message.size = size;
    if ((how->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
      message.descriptor = data;
      return UCS_INPROGRESS;
    }
    message.data.assign(static_cast<std::byte*>(data), static_cast<std::byte*>(data) + size);
    return UCS_OK;
  }

  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  int events_ = -1;
  std::vector<std::string> addresses_;
  std::vector<ucp_ep_h> endpoints_;
  std::vector<ucp_mem_h> exposed_;
  std::array<std::vector<Key>, kRegions> keys_;
  std::deque<Message> arrived_;
  std::deque<std::unique_ptr<Request>> ended_;
};

}  // namespace

std::unique_ptr<Wire> open_wire() { return std::make_unique<UcxWire>(); }

}  // namespace headrace::shmem
