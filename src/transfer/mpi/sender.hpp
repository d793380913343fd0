#pragma once

#include "transfer/mpi/half.hpp"

namespace headrace::transfer {

class Sender final : public Half {
 public:
  // `previous` is the command's last send before this one to the same rank, if there is one.
  Sender(Switchboard& board, Port& port, std::size_t part, const Address& address, Pace& pace, const Sender* previous);

  void prepare() override;
  void step() override;
  void cancel() override;
  void hear(const Envelope& envelope);

 private:
  enum class Stage { preparing, offered, by_pieces, by_ipc };

  [[nodiscard]] bool announced() const { return ended_ || stage_ != Stage::preparing; }
  [[nodiscard]] bool may_announce() const;
  void announce(Envelope envelope, Bytes body = {});
  void send_whole();
  void offer();
  void send_pieces();
  void fill_arena();
  void give_up();
  void end();

  const Sender* const previous_;
  std::uint64_t id_ = 0;
  Stage stage_ = Stage::preparing;
  bool gave_up_ = false;
  Bytes body_;
  std::optional<Window> reserved_;
  std::optional<Port::Clock::time_point> waiting_since_;
};

}  // namespace headrace::transfer
