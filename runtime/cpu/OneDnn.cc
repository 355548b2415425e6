#include "runtime/cpu/OneDnn.h"

#include "dtc/Error.h"
#include "runtime/cpu/Features.h"
#include "runtime/cpu/Pages.h"

#include <dnnl.hpp>
#include <omp.h>

#include <array>
#include <map>
#include <string>
#include <unordered_map>

namespace dtc::runtime {
namespace {

/// oneDNN takes its thread count from OpenMP's setting, which belongs to the caller.
class ThreadCountScope {
public:
  explicit ThreadCountScope(int threads) { omp_set_num_threads(threads); }
  ThreadCountScope(const ThreadCountScope &) = delete;
  ThreadCountScope &operator=(const ThreadCountScope &) = delete;
  ~ThreadCountScope() { omp_set_num_threads(before); }

private:
  int before = omp_get_max_threads();
};

enum class Addend : std::uint8_t { None, Bias, Result };

Addend addendOf(const Product &product) {
  if (product.addend.data == nullptr)
    return Addend::None;
  return product.addend.data == product.c.data ? Addend::Result : Addend::Bias;
}

/// All that a plan depends on.
using Signature = std::array<std::int64_t, 10>;

Signature signatureOf(const Product &product) {
  return {product.m,
          product.n,
          product.k,
          product.a.rowStride,
          product.a.columnStride,
          product.b.rowStride,
          product.b.columnStride,
          product.c.rowStride,
          static_cast<std::int64_t>(product.c.precision),
          static_cast<std::int64_t>(addendOf(product))};
}

dnnl::memory::desc describe(const Strided &matrix, std::int64_t rows, std::int64_t columns) {
  return {{rows, columns},
          matrix.isNarrow() ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32,
          dnnl::memory::dims{matrix.rowStride, matrix.columnStride}};
}

struct Plan {
  dnnl::matmul primitive;
  std::unordered_map<int, dnnl::memory> arguments;

  void bind(int argument, void *data) const {
    if (const auto found = arguments.find(argument); found != arguments.end())
      found->second.set_data_handle(data);
  }
};

} // namespace

struct OneDnn::Implementation {
  explicit Implementation(int threads) : threads(threads) {}

  Plan makePlan(const Product &product) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
    attributes.set_deterministic(true);
    if (addendOf(product) == Addend::Result) {
      dnnl::post_ops afterwards;
      afterwards.append_sum();
      attributes.set_post_ops(afterwards);
    }
    const dnnl::memory::desc bias =
        addendOf(product) == Addend::Bias
            ? describe({nullptr, product.n, 1, product.c.precision}, 1, product.n)
            : dnnl::memory::desc();
    const dnnl::matmul::primitive_desc chosen(engine, describe(product.a, product.m, product.k),
                                              describe(product.b, product.k, product.n), bias,
                                              describe(product.c, product.m, product.n),
                                              attributes);

    Plan plan{dnnl::matmul(chosen), {}};
    for (int argument :
         {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD})
      if (const auto layout = chosen.query_md(dnnl::query::exec_arg_md, argument);
          !layout.is_zero())
        plan.arguments.emplace(argument, dnnl::memory(layout, engine, DNNL_MEMORY_NONE));
    if (const std::size_t bytes = chosen.scratchpad_desc().get_size(); bytes > scratch.size())
      scratch = Pages(bytes, "oneDNN's scratch buffer");
    return plan;
  }

  void multiply(const Product &product) {
    const ThreadCountScope scope(threads);
    const Signature signature = signatureOf(product);
    auto found = plans.find(signature);
    if (found == plans.end())
      found = plans.emplace(signature, makePlan(product)).first;
    const Plan &plan = found->second;
    plan.bind(DNNL_ARG_SRC, product.a.data);
    plan.bind(DNNL_ARG_WEIGHTS, product.b.data);
    plan.bind(DNNL_ARG_BIAS, product.addend.data);
    plan.bind(DNNL_ARG_DST, product.c.data);
    plan.bind(DNNL_ARG_SCRATCHPAD, scratch.at<std::byte>(0));
    plan.primitive.execute(stream, plan.arguments);
    stream.wait();
  }

  int threads;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<Signature, Plan> plans;
  /// Shared by all plans.
  Pages scratch;
};

OneDnn::OneDnn(int threads) : implementation(std::make_unique<Implementation>(threads)) {}

OneDnn::~OneDnn() = default;

bool OneDnn::canMultiply(const Product &product) {
  // The second test heeds ONEDNN_MAX_CPU_ISA. Each instruction set has the bits of those it
  // includes.
  static const bool hasBFloat16 =
      hostHasFeature("avx512bf16") &&
      (~dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == 0;
  const Precision precision = product.c.precision;
  return product.k > 0 &&
         (precision == Precision::F32 || (precision == Precision::BF16 && hasBFloat16));
}

void OneDnn::multiply(const Product &product) {
  try {
    implementation->multiply(product);
  } catch (const dnnl::error &error) {
    throw Error("oneDNN failed on a product of " + std::to_string(product.m) + " x " +
                std::to_string(product.k) + " by " + std::to_string(product.k) + " x " +
                std::to_string(product.n) + ": " + error.what());
  }
}

} // namespace dtc::runtime
