#include <unistd.h>

#include <gtest/gtest.h>

namespace {

// A test that hangs, on a GPU above all, must end even where nothing runs it with a time limit.
class Deadline final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { ::alarm(300); }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Deadline);
  return RUN_ALL_TESTS();
}
