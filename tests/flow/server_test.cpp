// A server and its clients, all in this process. The Python tests kill real ones.

#include <sys/socket.h>

#include <climits>
#include <fstream>
#include <future>

#include "flow/datasets.hpp"
#include "flow/random_graph.hpp"
#include "flow/serve/request.hpp"
#include "headrace/flow_server.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;
using flow::Message;
using flow::Verb;

class Servers : public FlowTest {
 protected:
  void SetUp() override {
    FlowTest::SetUp();
    if (IsSkipped()) return;
    const auto library = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libtest_kernels.so";
    options_ = {.devices = {device()},
                .device_memory = {192 * kKiB},
                .host_memory = 64 * kKiB,
                .spill_space = 4 * kMiB,
                .spill_folder = folder_.path(),
                .tile_size = 2 * kKiB,
                .kernels = {library}};
    server_.emplace(socket_, flow::ServerOptions{options_, options_.spill_space});
  }

  [[nodiscard]] Engine connect() const { return Engine::connect(socket_); }
  [[nodiscard]] PosixFile dial() const { return *flow::SocketAddress(socket_).connect(); }

  static Message reply_to(const flow::Connection& connection) {
    for (;;) {
      if (Message message = connection.receive(); message.verb != Verb::progress) return message;
    }
  }

  // Too long for an address.
  const std::filesystem::path socket_ = [this] {
    std::filesystem::create_directory(folder_ / std::string(120, 'x'));
    return folder_ / std::string(120, 'x') / "socket";
  }();
  flow::EngineOptions options_;
  std::optional<flow::Server> server_;
};

TEST_P(Servers, GiveSeveralClientsAtOnceWhatTheyWouldComputeThemselves) {
  const auto work = [&](std::uint64_t seed) {
    const Engine engine = connect();
    std::mt19937_64 random(seed);
    RandomGraph graph(engine, seed);
    for (int step = 0; step < 8; ++step) {
      const Both& made = graph.grow();
      EXPECT_TRUE(equals(engine, made.lazy, made.plain)) << seed;
    }
    const Table table = Table::random(5000, static_cast<Table::Spread>(seed), random);
    const std::vector reducers{flow::Reducer::mean, flow::Reducer::min};
    const flow::Pairs some = table.in(engine).filter([](const flow::Columns& pair) { return pair.values[1] > 0; });
    const Table expected = table.filter([](const Table::Row& row) { return row[2] > 0; });
    EXPECT_TRUE(
        equals(engine, some.join(table.in(engine).reduce_by_key(reducers)), expected.joined(table.reduced(reducers))));
    const Entries entries = Entries::random({700, 900}, 5000, static_cast<Entries::Pattern>(seed), random);
    const Dense dense = Dense::random({900, 3}, random);
    EXPECT_TRUE(equals(engine, matmul(entries.in(engine).keep(), dense.in(engine)), entries.times(dense)));
  };
  std::vector<std::future<void>> clients(4);
  for (std::uint64_t seed = 0; seed < clients.size(); ++seed)
    clients[seed] = std::async(std::launch::async, work, seed);
  for (std::future<void>& client : clients) client.get();
}

TEST_P(Servers, ReadAndWriteTheClientsFilesAndMemoryWithGaps) {
  const Engine engine = connect();
  EXPECT_EQ(engine.budgets().device_memory, options_.device_memory);
  EXPECT_EQ(std::filesystem::status(socket_).permissions(), std::filesystem::perms(0600));
  const Dense plain = Dense::random({60, 70}, random_);
  engine.save(plain.in(engine), folder_ / "a.npy");
  const Array opened = engine.open(folder_ / "a.npy");
  EXPECT_TRUE(equals(engine, opened, plain));
  const Array gaps =
      engine.view({.type = DType::float64, .shape = {35, 60}, .data = as_array(plain.values).data, .strides = {2, 70}});
  EXPECT_TRUE(equals(engine, gaps, Dense::of({35, 60}, [&](const Dense::Index& at) {
                       return plain.at({at[1], 2 * at[0]});
                     })));
  std::filesystem::resize_file(folder_ / "a.npy", 1000);
  EXPECT_EQ(failure_of([&] { engine.save(opened, folder_ / "b.npy"); }), Errc::truncated);
  EXPECT_FALSE(std::filesystem::exists(folder_ / "b.npy"));
}

TEST_P(Servers, ReachMemoryThroughItsFileWhereItsIdIsOfNoUse) {
  const Bytes original = random_bytes(300 * kKiB, 1);
  const Stream host(Device::open("cpu"));
  for (const pid_t process : {0, INT_MAX, ::getpid()}) {
    Bytes theirs(original.size());
    Bytes back(original.size());
    const flow::FileLayout layout{reinterpret_cast<std::uintptr_t>(theirs.data()), {1, 3 * kKiB, 100}, 1};
    const auto endpoint = flow::make_process_endpoint(
        std::make_shared<PosixFile>(PosixFile::open("/proc/self/mem", O_RDWR)), process, layout);
    const flow::Box all{{}, {1, 3 * kKiB, 100}};
    endpoint->write(all, {original.data(), original.size(), Memory::host}, host);
    endpoint->read({{0, 0, 90}, {1, 3 * kKiB, 10}}, {back.data(), 30 * kKiB, Memory::host}, host);
    for (std::size_t at = 0; at < 30 * kKiB; ++at) ASSERT_EQ(back[at], original[at / 10 * 100 + 90 + at % 10]);
    endpoint->read(all, {back.data(), back.size(), Memory::host}, host);
    EXPECT_TRUE(theirs == original && back == original) << process;
  }
}

TEST_P(Servers, RunTheKernelsOfTheirLibrariesAndNoOthers) {
  const Dense plain = Dense::random({9, 20, 30}, random_);
  const auto compute = [&](const Engine& engine) {
    const Array near = flow::apply_kernel("lopsided", {plain.in(engine, DType::int8)}, {flow::Edge::wrap});
    return engine.compute<bool>(flow::apply_kernel(
        "exceeds", {flow::apply_kernel("triple", {near}).astype(DType::float32), plain.in(engine, DType::int16)}));
  };
  const auto at = [&](const Dense::Index& i, int z, int y, int x) {
    return plain.at({(i[0] + 9 + z) % 9, (i[1] + 20 + y) % 20, (i[2] + 30 + x) % 30});
  };
  const Dense expected = Dense::of(plain.shape, [&](const Dense::Index& i) {
    return 3 * (at(i, -1, 0, 2) + 10 * at(i, 0, 1, -1)) > plain.at(i) ? 1 : 0;
  });
  const Engine engine = connect();
  EXPECT_EQ(compute(engine), std::vector<bool>(expected.values.begin(), expected.values.end()));
  EXPECT_EQ(compute(engine), compute(Engine(options_)));
  EXPECT_EQ(failure_of([&] { (void)flow::apply_kernel("absent", {plain.in(engine)}); }), Errc::not_found);
  EXPECT_EQ(failure_of([&] { (void)flow::apply_kernel("triple", {plain.in(engine, DType::int8)}); }),
            Errc::invalid_argument);
  EXPECT_EQ(failure_of(
                [&] { (void)engine.compute<double>(flow::map<double>(plain.in(engine), [](double x) { return x; })); }),
            Errc::unsupported);
}

TEST_P(Servers, FreeWhatAClientDropsOrLeavesBehind) {
  const Dense plain = Dense::random({330'000}, random_);
  const auto keep = [&](const Engine& engine) {
    Array kept = (plain.in(engine) + 0).keep();
    engine.run({{kept}});
    return kept;
  };
  const auto fits_soon = [&](const Engine& engine) {
    for (int tries = 0; tries < 500; ++tries, std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      if (!failure_of([&] { (void)keep(engine); })) return true;
    }
    return false;
  };
  const Engine other = connect();
  const Engine engine = connect();
  {
    const Array held = keep(engine);
    EXPECT_EQ(failure_of([&] { (void)keep(other); }), Errc::no_space);
    EXPECT_TRUE(equals(engine, held, plain));
  }
  EXPECT_TRUE(fits_soon(other));
}

TEST_P(Servers, LetNoClientTakeAllTheRoom) {
  server_.reset();
  server_.emplace(socket_, flow::ServerOptions{options_});
  const Engine greedy = connect();
  const Dense plain = Dense::random({50'000}, random_);
  const auto count_files = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  std::vector<Array> kept;
  const auto keep = [&](const Array& array) {
    return failure_of([&] { greedy.run({{kept.emplace_back(array.keep())}}); });
  };
  for (int count = 0; count < 5; ++count) EXPECT_EQ(keep(plain.in(greedy) + 1), std::nullopt);
  EXPECT_EQ(keep(plain.in(greedy) + 1), Errc::no_space);
  const auto files = count_files();
  for (int count = 0; count < 20; ++count) EXPECT_EQ(keep(Dense{{1}, {1}}.in(greedy)), std::nullopt);
  EXPECT_LT(count_files(), files + 5);
  const Engine other = connect();
  const Table table = Table::random(20'000, Table::Spread::distinct, random_);
  EXPECT_TRUE(equals(other, table.in(other).sort_by_key(), table.sorted()));
}

TEST_P(Servers, PlanWhatAProcessOfItsOwnWould) {
  const Table table = Table::random(5000, Table::Spread::distinct, random_);
  const auto count_tasks = [&](const Engine& engine) { return table.in(engine).sort_by_key().prepare().tasks; };
  EXPECT_EQ(count_tasks(connect()), count_tasks(Engine(options_)));
}

TEST_P(Servers, GiveTurnsInOrderAndLetAWaitingClientGiveUp) {
  const Dense plain = Dense::random({10}, random_);
  std::promise<void> entered;
  std::promise<void> released;
  std::once_flag once;
  const auto hold = [&](const Progress& /*progress*/) {
    std::call_once(once, [&] {
      entered.set_value();
      released.get_future().wait();
    });
  };
  auto holder = std::async(std::launch::async, [&] {
    (void)server_->engine().compute<double>(plain.in(server_->engine()), {.progress = hold});
  });
  entered.get_future().wait();
  // The kept arrays are numbered as they are made.
  std::vector<std::future<std::uint64_t>> waiting;
  for (int client = 0; client < 4; ++client) {
    const auto calls = std::make_shared<std::atomic<int>>();
    waiting.push_back(std::async(std::launch::async, [&, client, calls] {
      const Engine engine = connect();
      const Array kept = (plain.in(engine) + 1).keep();
      const auto listen = [&](const Progress& /*progress*/) {
        if (++*calls == 2 && client == 1) throw Error(Errc::cancelled, "enough");
      };
      return failure_of([&] { engine.run({{kept}}, {.progress = listen}); })
                 ? 0
                 : kept.node()->as<flow::Keep>()->kept->number;
    }));
    poll_until([&] { return *calls >= 2; });
  }
  waiting[1].wait();
  released.set_value();
  holder.get();
  std::vector<std::uint64_t> numbers(waiting.size());
  std::transform(waiting.begin(), waiting.end(), numbers.begin(), [](auto& each) { return each.get(); });
  EXPECT_EQ(numbers, (std::vector<std::uint64_t>{1, 0, 2, 3}));
}

TEST_P(Servers, TellTheirClientsWhenTheyHaveGone) {
  const Engine engine = connect();
  const Array array = Dense::random({10}, random_).in(engine);
  EXPECT_EQ(failure_of([&] { const flow::Server second(socket_, {options_}); }), Errc::already_exists);
  server_.reset();
  EXPECT_FALSE(std::filesystem::exists(socket_));
  for (int call = 0; call < 2; ++call)
    EXPECT_EQ(failure_of([&] { (void)engine.compute<double>(array); }), Errc::peer_failed);
  EXPECT_EQ(failure_of([&] { (void)connect(); }), Errc::not_found);
  std::ofstream(socket_) << "precious";
  EXPECT_EQ(failure_of([&] { const flow::Server second(socket_, {options_}); }), Errc::already_exists);
  EXPECT_EQ(std::filesystem::file_size(socket_), 8);
}

TEST_P(Servers, RefuseWhatIsNotTheirProtocol) {
  const Engine bystander = connect();
  const Dense plain = Dense::random({5000}, random_);
  const Array kept = (plain.in(bystander) + 0).keep();
  bystander.run({{kept}});
  const PosixFile stalled = dial();
  ASSERT_EQ(::send(stalled.fd(), "HR", 2, 0), 2);
  for (const auto& [envelope, words] : {std::pair(flow::Envelope{.magic = 0x20544547}, "not a message"),
                                        {{.version = flow::kProtocolVersion + 1}, "versions 1 and 2"},
                                        {{.verb = Verb::run, .bytes = UINT64_MAX}, "up to 64"},
                                        {{.verb = Verb::run, .files = UINT32_MAX}, "up to 64"},
                                        {{.verb = Verb::run}, "malformed"},
                                        {{.verb = static_cast<Verb>(99)}, "malformed"}}) {
    PosixFile socket = dial();
    ASSERT_EQ(::send(socket.fd(), &envelope, sizeof envelope, 0), sizeof envelope);
    const Message reply = reply_to(flow::Connection(std::move(socket)));
    EXPECT_EQ(reply.verb, Verb::failure);
    EXPECT_NE(std::string_view(reinterpret_cast<const char*>(reply.body.data()), reply.body.size()).find(words),
              std::string::npos)
        << words;
  }
  // Another client's array is not to be had by its number.
  const flow::Connection stranger(dial());
  stranger.send(write_request(Verb::plan, {{kept.node()}, {kept}, {{flow::Access::file}}}, nullptr));
  EXPECT_EQ(reply_to(stranger).verb, Verb::failure);
  const Array zeros = flow::make_array("test", bystander.runtime(), DType::int8, {9}, {}, flow::Constant{}) + 0;
  const std::vector twice{zeros.keep(), flow::make_array("test", zeros.type(), zeros.shape(), {zeros}, flow::Keep{})};
  stranger.send(write_request(Verb::run, {list_nodes(twice), twice, {{}, {}}}, nullptr));
  EXPECT_EQ(reply_to(stranger).verb, Verb::failure);
  EXPECT_TRUE(equals(bystander, kept, plain));
}

TEST_P(Servers, SurviveRequestsThatAreDamagedAnywhere) {
  const Engine engine = connect();
  const Dense plain = Dense::random({6000}, random_);
  const Array kept = (plain.in(engine) + 0).keep();
  engine.run({{kept}});
  // All in one file, so that no damaged address can reach this process's memory.
  engine.save(Dense::random({20'000}, random_).in(engine), folder_ / "input.npy");
  const auto input = [&](DType type, const Shape& shape) {
    return engine.open_raw(folder_ / "input.npy", type, shape, 128);
  };
  const auto make = [&](DType type, const Shape& shape, const std::vector<Array>& inputs,
                        const flow::Node::What& what) {
    return flow::make_array("test", engine.runtime(), type, shape, inputs, what);
  };
  const auto blockwise = [&](flow::Blockwise::Kind kind, std::uint64_t length, const std::vector<Array>& inputs,
                             std::vector<flow::Stretch> notes) {
    return make(DType::int64, {length}, inputs,
                flow::Blockwise{kind, 256, std::make_shared<std::vector<flow::Stretch>>(std::move(notes))});
  };
  using Kind = flow::Blockwise::Kind;
  const Array grid = input(DType::float32, {30, 40});
  const Array numbers = input(DType::int64, {400});
  const Array mask = input(DType::boolean, {400});
  const auto parts = std::make_shared<std::vector<flow::SparsePart>>(
      std::vector<flow::SparsePart>{{0, 256, 0, 9, {0, 30}}, {256, 44, 8, 12, {5, 9}}});
  const std::vector<Array> jobs{
      matmul(grid.transpose(), grid.cumsum(1)).slice(0, 3, 20).sum(1).keep(),
      where(grid > 1, grid.convolve(std::vector(6, 1.0), {2, 3}), grid.max()).transpose(),
      flow::apply_kernel("triple", {flow::apply_kernel("lopsided", {input(DType::int8, {5, 20, 30})})}),
      flow::Pairs(numbers, input(DType::int16, {400})).sort_by_key().columns().values[0],
      blockwise(Kind::fold, 29, {numbers, mask}, {{0, 20}, {1, 10}}) +
          blockwise(Kind::select, 29, {numbers, mask}, {{0, 20}, {1, 10}}),
      blockwise(
          Kind::last, 2,
          {blockwise(Kind::take, 400, {numbers, blockwise(Kind::count_less, 400, {numbers, numbers}, {{0, 2}, {1, 1}})},
                     {{0, 2}, {1, 2}})},
          {}),
      make(DType::float32, {20, 40},
           {grid, input(DType::uint32, {20}), input(DType::uint32, {300}), input(DType::float32, {300})},
           flow::SparseProduct{256, parts})};

  const flow::Connection connection(dial());
  int accepted = 0;
  const int rounds = 250 * static_cast<int>(jobs.size());
  for (int round = 0; round < rounds; ++round) {
    const std::vector arrays{jobs[round % jobs.size()]};
    const auto file = std::make_shared<PosixFile>(PosixFile::open(folder_ / "output", O_CREAT | O_WRONLY | O_TRUNC));
    Message message = write_request(
        Verb::run, {list_nodes(arrays), arrays, {{flow::Access::file, flow::make_file_endpoint({file})}}}, nullptr);
    const bool whole = round < static_cast<int>(jobs.size());
    for (std::uint64_t count = whole ? 0 : 1 + random_() % 2; count > 0; --count) {
      std::byte& damaged = message.body[random_() % message.body.size()];
      damaged = static_cast<std::byte>(
          random_() % 2 == 0 ? random_() % 16 : std::to_integer<std::uint64_t>(damaged) + random_() % 3 - 1);
    }
    connection.send(message);
    // A job may have become a very long one.
    Message reply = connection.receive();
    for (int heard = 0; reply.verb == Verb::progress; reply = connection.receive()) {
      if (++heard == 4 && !whole) connection.send({Verb::cancel});
    }
    EXPECT_TRUE(!whole || reply.verb == Verb::result) << round;
    accepted += reply.verb == Verb::result ? 1 : 0;
  }
  EXPECT_GT(accepted, rounds / 10);
  EXPECT_LT(accepted, rounds * 9 / 10);
  EXPECT_TRUE(equals(engine, kept, plain));
}

HEADRACE_TEST_ON_EVERY_DEVICE(Servers);

}  // namespace
}  // namespace headrace::test
