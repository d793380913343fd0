#include "transfer/mpi/link.hpp"

#include <algorithm>

namespace headrace::transfer {
namespace {

constexpr int kPacketTag = 0;
constexpr std::uint64_t kMostBurden = 16 * kMiB;

// A small packet still costs MPI a request.
std::uint64_t burden_of(const Bytes& packet) { return std::max<std::uint64_t>(packet.size(), 4 * kKiB); }

}  // namespace

Link::Link(MPI_Comm parent) : inbox_(sizeof(Envelope) + kMostWhole) {
  MPI_Comm_dup(parent, &communicator_);
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
  int* most_tag = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&most_tag), &found);
  most_tag_ = *most_tag;
  listen();
}

void Link::close() {
  MPI_Status status;
  stop_listening(status);
  MPI_Comm_free(&communicator_);
}

void Link::listen() {
  MPI_Irecv(inbox_.data(), static_cast<int>(inbox_.size()), MPI_BYTE, MPI_ANY_SOURCE, kPacketTag, communicator_,
            &listening_);
}

// False if a packet came after all.
bool Link::stop_listening(MPI_Status& status) {
  int cancelled = 0;
  MPI_Cancel(&listening_);
  MPI_Wait(&listening_, &status);
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

void Link::accept(const MPI_Status& status) {
  int size = 0;
  MPI_Get_count(&status, MPI_BYTE, &size);
  arrived_.push_back({status.MPI_SOURCE, load<Envelope>(inbox_.data()),
                      Bytes(inbox_.begin() + sizeof(Envelope), inbox_.begin() + size)});
  listen();
}

void Link::catch_up() {
  MPI_Status status;
  stop_listening(status) ? listen() : accept(status);
}

void Link::send(int peer, const Envelope& envelope, Bytes body) {
  if (peer == rank_) return arrived_.push_back({peer, envelope, std::move(body)});
  const ByteView head = std::as_bytes(std::span(&envelope, 1));
  body.insert(body.begin(), head.begin(), head.end());
  burdens_[peer] += burden_of(body);
  const Bytes& packet = outgoing_.emplace_back(peer, std::move(body)).second;
  // Synchronous, so that no packet can outlive the communicator and turn up in a later one.
  MPI_Issend(packet.data(), static_cast<int>(packet.size()), MPI_BYTE, peer, kPacketTag, communicator_,
             &requests_.emplace_back());
}

void Link::forget_taken() {
  if (requests_.empty()) return;
  std::vector<int> taken(requests_.size());
  int count = 0;
  MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, taken.data(), MPI_STATUSES_IGNORE);
  taken.resize(count);
  std::sort(taken.begin(), taken.end(), std::greater());
  for (const int index : taken) {
    burdens_[outgoing_[index].first] -= burden_of(outgoing_[index].second);
    std::swap(outgoing_[index], outgoing_.back());
    std::swap(requests_[index], requests_.back());
    outgoing_.pop_back();
    requests_.pop_back();
  }
}

std::optional<Packet> Link::receive() {
  if (arrived_.empty()) {
    MPI_Status status;
    int done = 0;
    MPI_Test(&listening_, &done, &status);
    done != 0 ? accept(status) : forget_taken();
    if (done == 0) return std::nullopt;
  }
  Packet packet = std::move(arrived_.front());
  arrived_.pop_front();
  return packet;
}

bool Link::congested(int peer) const {
  const auto found = burdens_.find(peer);
  return found != burdens_.end() && found->second > kMostBurden;
}

}  // namespace headrace::transfer
