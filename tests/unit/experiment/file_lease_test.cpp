#include "experiment/file_lease.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "support/support.h"

namespace sed {
namespace {

using namespace std::chrono_literals;

TEST(FileLease, ProvidesMutualExclusion) {
  const TemporaryDirectory directory;
  std::atomic<int> holder_count = 0;
  std::atomic<int> violation_count = 0;
  std::atomic<int> acquisition_count = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        while (acquisition_count < 200) {
          const auto lease = FileLease::try_acquire(directory / "work");
          if (!lease) continue;
          if (++holder_count > 1) ++violation_count;
          std::this_thread::sleep_for(100us);
          ++acquisition_count;
          --holder_count;
        }
      });
    }
  }
  EXPECT_EQ(violation_count, 0);
}

TEST(FileLease, IsAcquiredImmediatelyAfterHolderExits) {
  const TemporaryDirectory directory;
  const pid_t child_pid = ::fork();
  if (child_pid == 0) ::_exit(FileLease::try_acquire(directory / "work").release() != nullptr ? 0 : 1);
  int status = -1;
  ::waitpid(child_pid, &status, 0);
  ASSERT_EQ(status, 0);
  EXPECT_THAT(FileLease::describe_holder(directory / "work"), HasSubstr(std::to_string(child_pid)));
  EXPECT_NE(FileLease::try_acquire(directory / "work"), nullptr);
}

TEST(FileLease, RemoteLeaseExpiresOnlyWithoutRenewal) {
  const TemporaryDirectory directory;
  const fs::path lease_path = directory.create_file("work/7", "held node2 123 another-machine\n");
  EXPECT_EQ(FileLease::try_acquire(directory / "work", 1h), nullptr);
  {
    const std::jthread holder([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms))
        fs::last_write_time(lease_path, fs::file_time_type::clock::now());
    });
    EXPECT_EQ(FileLease::acquire_unless_alive(directory / "work", 20s), nullptr);
  }
  EXPECT_NE(FileLease::acquire_unless_alive(directory / "work", 200ms), nullptr);
}

TEST(FileLease, HolderExitsWhenLeaseFileIsRemoved) {
  const TemporaryDirectory directory;
  const auto acquire_and_remove_lease = [&] {
    const auto lease = FileLease::try_acquire(directory / "work", 120ms);
    fs::remove(directory / "work/1");
    std::this_thread::sleep_for(60s);
  };
  EXPECT_EXIT(acquire_and_remove_lease(), testing::ExitedWithCode(1),
              "the lease expired and another process acquired it");
}

TEST(FileLease, RenewsModificationTimeWhileHeld) {
  const TemporaryDirectory directory;
  const auto lease = FileLease::try_acquire(directory / "work", 120ms);
  const auto initial_write_time = fs::last_write_time(directory / "work/1");
  EXPECT_TRUE(wait_until([&] { return fs::last_write_time(directory / "work/1") > initial_write_time; }));
}

}  // namespace
}  // namespace sed
