#pragma once

#include "transfer/mpi/half.hpp"

namespace headrace::transfer {

class Receiver final : public Half {
 public:
  Receiver(Switchboard& board, Port& port, std::size_t part, const Address& address, Pace& pace);

  void prepare() override;
  void step() override;
  void cancel() override;
  // Either may come before the command has started.
  void match(Packet packet);
  void hear(const Envelope& envelope);

  [[nodiscard]] ReceivedMessage message() const;

 private:
  enum class Stage { unmatched, whole, offered, by_pieces, by_ipc, refused };

  void refuse(Errc code, std::string_view reason);
  void answer(Envelope envelope);
  bool is_in_vain();
  void take_whole();
  void take_pieces();
  void drain_arena();
  void end();

  Stage stage_ = Stage::unmatched;
  Packet packet_{.envelope = {.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG}};
  std::uint64_t expected_ = 0;  // Less than the size once the sender has failed.
  std::optional<Port::Clock::time_point> waiting_since_;
};

}  // namespace headrace::transfer
