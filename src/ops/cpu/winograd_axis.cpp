#include "ops/cpu/winograd_axis.h"

#include <array>
#include <utility>

#include "ops/cpu/simd.h"

// The matrices come from Toom-Cook interpolation at 0, at pairs ±p, and at infinity. The two rows of a pair differ only
// in the sign of their odd columns, which halves the work.
namespace sed::cpu {
namespace {

/// The finite interpolation points, chosen by a search for the minimum rounding error.
template <int kPointCount>
constexpr std::array<double, kPointCount - 1> get_finite_points() {
  if constexpr (kPointCount == 4) return {0, 1, -1};
  if constexpr (kPointCount == 6) return {0, 0.6875, -0.6875, 1.4375, -1.4375};
  if constexpr (kPointCount == 8) return {0, 0.5625, -0.5625, 1, -1, 1.75, -1.75};
  if constexpr (kPointCount == 10) return {0, 0.75, -0.75, 4.0 / 3, -4.0 / 3, 0.375, -0.375, 8.0 / 3, -8.0 / 3};
}

template <int kRowCount, int kColumnCount>
using Matrix = std::array<std::array<double, kColumnCount>, kRowCount>;

/// Returns A, the Vandermonde matrix of the points. With `normalises`, returns G: each row is divided by the product of
/// its point's differences from the other points.
template <int kPointCount, int kColumnCount>
constexpr Matrix<kPointCount, kColumnCount> make_vandermonde_matrix(bool normalises) {
  Matrix<kPointCount, kColumnCount> rows{};
  for (int row = 0; const double point : get_finite_points<kPointCount>()) {
    double value = 1;
    for (const double other_point : get_finite_points<kPointCount>())
      value /= normalises && other_point != point ? point - other_point : 1;
    for (double& cell : rows[row++]) cell = std::exchange(value, value * point);
  }
  rows.back().back() = 1;
  return rows;
}

/// Returns Bᵀ: for each point, the coefficients of the polynomial whose roots are the other finite points.
template <int kPointCount>
constexpr Matrix<kPointCount, kPointCount> make_input_matrix() {
  Matrix<kPointCount, kPointCount> rows{};
  for (int row = 0; row < kPointCount; ++row) {
    rows[row][0] = 1;
    for (int root = 0; root < kPointCount - 1; ++root) {
      for (int i = kPointCount - 1; i >= 0 && root != row; --i) {
        rows[row][i] = (i > 0 ? rows[row][i - 1] : 0) - get_finite_points<kPointCount>()[root] * rows[row][i];
      }
    }
  }
  return rows;
}

template <int kCount, class Body>
void for_each_unrolled(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (body(std::integral_constant<int, kIndex>()), ...);
  }(std::make_integer_sequence<int, kCount>());
}

/// Returns the sum of `coefficient(i)` × `term(i)`, omitting zero coefficients at compile time. The sum starts at -0,
/// so that the compiler can elide the first addition.
template <class Vector, int kCount, class Coefficient, class Term>
Vector compute_linear_combination(const Coefficient& /*coefficient*/, const Term& term) {
  Vector sum = -Vector{};
  for_each_unrolled<kCount>([&](auto i) {
    constexpr double kValue = Coefficient()(i());
    if constexpr (kValue > 1e-12 || kValue < -1e-12) sum += static_cast<float>(kValue) * term(i());
  });
  return sum;
}

template <class Body>
void for_each_vector(const TransformBatch& batch, const Body& body) {
  run_vectorised([&]<int kLaneCount>(SimdLanes<kLaneCount> lanes) {
    const TransformBatch local_batch = batch;
    for (int64_t group = 0; group < local_batch.group_count; ++group) {
      for (int64_t item = 0; item < local_batch.item_count; ++item) {
        const float* in = local_batch.in + group * local_batch.in_strides.group + item * local_batch.in_strides.item;
        float* out = local_batch.out + group * local_batch.out_strides.group + item * local_batch.out_strides.item;
        for (int64_t i = 0; i < local_batch.length; i += kLaneCount)
          body(lanes, in + i, local_batch.in_strides.point, out + i, local_batch.out_strides.point);
      }
    }
  });
}

/// out = matrix × in
template <auto kMatrix>
void apply_matrix(const TransformBatch& batch) {
  constexpr int kPointCount = kMatrix.size();
  constexpr int kColumnCount = kMatrix[0].size();
  for_each_vector(batch, []<class Simd>(Simd, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
    using Vector = Simd::Vector;
    Vector x[kColumnCount];  // NOLINT(*-c-arrays): a template would drop the vector's attribute
    for_each_unrolled<kColumnCount>([&](auto i) { x[i()] = Simd::load(in + i() * in_stride); });
    const auto sum_columns = [&]<int kRow, int kParity>() {
      return compute_linear_combination<Vector, kColumnCount>(
          [](int i) { return i % 2 == kParity ? kMatrix[kRow][i] : 0; }, [&](int i) { return x[i]; });
    };
    Simd::store(out, sum_columns.template operator()<0, 0>());
    for_each_unrolled<kPointCount / 2 - 1>([&](auto pair) {
      constexpr int kRow = 2 * pair() + 1;
      const Vector even = sum_columns.template operator()<kRow, 0>();
      const Vector odd = sum_columns.template operator()<kRow, 1>();
      Simd::store(out + kRow * out_stride, even + odd);
      Simd::store(out + (kRow + 1) * out_stride, even - odd);
    });
    Simd::store(out + (kPointCount - 1) * out_stride,
                sum_columns.template operator()<kPointCount - 1, (kColumnCount - 1) % 2>());
  });
}

/// out = matrixᵀ × in
template <auto kMatrix>
void apply_transposed_matrix(const TransformBatch& batch) {
  constexpr int kPointCount = kMatrix.size();
  for_each_vector(batch, []<class Simd>(Simd, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
    using Vector = Simd::Vector;
    Vector x[kPointCount];  // NOLINT(*-c-arrays)
    for_each_unrolled<kPointCount>([&](auto i) { x[i()] = Simd::load(in + i() * in_stride); });
    for_each_unrolled<kPointCount / 2 - 1>([&](auto pair) {  // each pair becomes its sum and its difference
      constexpr int kRow = 2 * pair() + 1;
      const Vector difference = x[kRow] - x[kRow + 1];
      x[kRow] += x[kRow + 1];
      x[kRow + 1] = difference;
    });
    for_each_unrolled<kMatrix[0].size()>([&]<int kColumn>(std::integral_constant<int, kColumn>) {
      const auto coefficient = [](int row) {
        if (row == 0 || row == kPointCount - 1) return kMatrix[row][kColumn];
        return row % 2 == kColumn % 2 ? 0 : kMatrix[row - kColumn % 2][kColumn];
      };
      Simd::store(out + kColumn * out_stride,
                  compute_linear_combination<Vector, kPointCount>(coefficient, [&](int row) { return x[row]; }));
    });
  });
}

template <int kOutputCount, int kTapCount, int kPointCount = kOutputCount + kTapCount - 1>
constexpr WinogradAxis kAxis = {
    .output_count = kOutputCount,
    .tap_count = kTapCount,
    .point_count = kPointCount,
    .transform_input = apply_matrix<make_input_matrix<kPointCount>()>,
    .transform_filter = apply_matrix<make_vandermonde_matrix<kPointCount, kTapCount>(true)>,
    .transform_output = apply_transposed_matrix<make_vandermonde_matrix<kPointCount, kOutputCount>(false)>,
    .transform_output_gradient = apply_matrix<make_vandermonde_matrix<kPointCount, kOutputCount>(false)>,
    .transform_filter_gradient = apply_transposed_matrix<make_vandermonde_matrix<kPointCount, kTapCount>(true)>};

}  // namespace

const WinogradAxis& WinogradAxis::select_variant(int64_t kernel_size, int64_t axis_size, bool is_bf16) {
  if (kernel_size == 3) return axis_size > 2 ? kAxis<4, 3> : kAxis<2, 3>;
  if (kernel_size == 5) return axis_size > 2 ? kAxis<4, 5> : kAxis<2, 5>;
  return axis_size > 2 && is_bf16 ? kAxis<4, 7> : kAxis<2, 7>;
}

}  // namespace sed::cpu
