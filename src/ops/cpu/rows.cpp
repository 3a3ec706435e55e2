#include "ops/cpu/rows.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <cstdlib>
#include <numeric>
#include <utility>

namespace sed::cpu {

InstructionSet get_instruction_set() {
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return InstructionSet::kAvx512;
  return capability == "AVX2" ? InstructionSet::kAvx2 : InstructionSet::kBaseline;
}

at::Tensor ActivationShape::allocate_tensor(const at::TensorOptions& options) const {
  return at::empty({clip_count, channel_count, frame_count, bin_count}, options, at::MemoryFormat::ChannelsLast);
}

at::Tensor pad_to_vector_width(const at::Tensor& x) {
  const int64_t padding = round_up(x.size(-1), kMaxLaneCount) - x.size(-1);
  return (padding > 0 ? at::constant_pad_nd(x.detach(), {0, padding}) : x.detach()).contiguous();
}

void read_values(const at::Tensor& x, int64_t offset, int64_t value_count, float* out) {
  with_typed_data(x, [&](const auto* data) { simd_for(value_count, [=](int64_t i) { out[i] = data[offset + i]; }); });
}

void write_values(const at::Tensor& x, int64_t offset, int64_t value_count, const float* values) {
  with_typed_data(x, [&](auto* data) { simd_for(value_count, [=](int64_t i) { data[offset + i] = values[i]; }); });
}

ScratchBuffer::ScratchBuffer(int64_t value_count) : values_(nullptr, std::free) {
  const size_t byte_count = round_up(value_count + 1, kMaxLaneCount) * sizeof(float);
  values_.reset(static_cast<float*>(std::aligned_alloc(kMaxLaneCount * sizeof(float), byte_count)));
  if (!values_) throw std::bad_alloc();
  std::memset(values_.get(), 0, byte_count);
}

int get_worker_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void parallel_for_ranges(int64_t item_count, const std::function<void(const WorkRange&)>& work,
                         int64_t max_worker_count) {
  const int64_t active_worker_count = std::min({int64_t{get_worker_count()}, item_count, max_worker_count});
  at::parallel_for(0, active_worker_count, 1, [&](int64_t first_worker, int64_t end_worker) {
    for (int64_t worker_index = first_worker; worker_index < end_worker; ++worker_index) {
      work({static_cast<int>(worker_index), worker_index * item_count / active_worker_count,
            (worker_index + 1) * item_count / active_worker_count});
    }
  });
}

int64_t get_channel_period(int64_t channel_count) { return round_up(256, std::lcm(channel_count, kMaxLaneCount)); }

at::Tensor repeat_to_period(const at::Tensor& coefficients) {
  const at::Tensor float_coefficients = coefficients.detach().to(at::kFloat).contiguous();
  const int64_t channel_count = float_coefficients.numel();
  at::Tensor repeated = at::empty({get_channel_period(channel_count)}, at::kFloat);
  for (int64_t offset = 0; offset < repeated.numel(); offset += channel_count)
    std::copy_n(get_float_data(float_coefficients), channel_count, get_float_data(repeated) + offset);
  return repeated;
}

ChannelSumAccumulator::ChannelSumAccumulator(int64_t channel_count)
    : channel_count_(channel_count), period_(get_channel_period(channel_count)) {
  for (int worker_index = get_worker_count(); worker_index > 0; --worker_index)
    worker_sums_.push_back({ScratchBuffer(2 * period_), std::vector<double>(2 * period_)});
}

float* ChannelSumAccumulator::get_partial_sums(int worker_index) {
  WorkerSums& worker_sums = worker_sums_[worker_index];
  if (++worker_sums.addition_count % 16 == 0) flush(worker_sums);
  return worker_sums.float_sums;
}

void ChannelSumAccumulator::flush(WorkerSums& worker_sums) const {
  simd_for(2 * period_,
           [float_sums = +worker_sums.float_sums, double_sums = worker_sums.double_sums.data()](int64_t i) {
             double_sums[i] += float_sums[i];
             float_sums[i] = 0;
           });
}

at::Tensor ChannelSumAccumulator::compute_total() {
  at::Tensor sums = at::zeros({2, channel_count_}, at::kDouble);
  auto* sum = sums.data_ptr<double>();
  for (WorkerSums& worker_sums : worker_sums_) {
    flush(worker_sums);
    for (int64_t offset = 0; offset < 2 * period_; offset += channel_count_) {
      for (int64_t c = 0; c < channel_count_; ++c)
        sum[offset / period_ * channel_count_ + c] += worker_sums.double_sums[offset + c];
    }
  }
  return sums;
}

}  // namespace sed::cpu
