#include "base/random.h"

#include <set>

#include "support/support.h"

namespace sed {
namespace {

TEST(RngKey, PermutationIsBijectiveForEverySize) {
  for (int size = 1; size < 300; ++size) {
    std::set<int64_t> indices;
    for (int i = 0; i < size; ++i) indices.insert(RngKey(size).permute_index(i, size));
    ASSERT_EQ(indices.size(), size);
    ASSERT_EQ(*indices.begin(), 0);
    ASSERT_EQ(*indices.rbegin(), size - 1);
  }
}

TEST(RngKey, PermutationIsUniformAcrossSeeds) {
  std::vector<int> counts(10);
  for (int seed = 0; seed < 20'000; ++seed) ++counts[RngKey(seed).permute_index(3, 10)];
  for (const int count : counts) EXPECT_NEAR(count, 2000, 200);
}

TEST(RngKey, DerivedKeyDependsOnComponentOrder) {
  std::set<uint64_t> distinct_values;
  for (int seed = 0; seed < 20; ++seed) {
    for (int a = 0; a < 20; ++a) {
      for (int b = 0; b < 20; ++b) distinct_values.insert((RngKey(seed) / a / b).bits());
    }
  }
  EXPECT_EQ(distinct_values.size(), 8000);
}

}  // namespace
}  // namespace sed
