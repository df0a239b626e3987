#include "graph/ir/constant_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/status.h"
#include "graph/ir/fingerprint.h"
#include "graph/ir/views.h"

namespace tessera::graph {
namespace {

// A constant that would take more operators to load is computed at once. That bounds the depth of
// a load, and its repeated work where operands share their own.
constexpr int kMostSteps = 256;
// The size of one of the two generations of findings, and about what an entry adds to its tensors.
constexpr int64_t kGenerationBytes = int64_t{4} << 20;
constexpr int64_t kEntryBytes = 256;

// A 128-bit hash stands for a constant. Unlike an address, it outlives the steps of a derivation.
using Digest = std::array<uint64_t, 2>;
enum class Kind { kContents, kAddress, kView, kResult, kFinding };  // Of what was hashed.

Digest DigestOf(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digest DigestOf(const Fingerprint& key) { return DigestOf(std::as_bytes(std::span(key.bytes()))); }

bool IsSmall(const TensorInfo& info) { return info.elements() <= ConstantCache::kSmallElements; }

bool IsCostlyToRead(const HostTensor& data) { return data.has_loader() || !IsSmall(data.info()); }

absl::StatusOr<SharedTensor> LoadView(const SharedTensor& base, const TensorInfo& view) {
  TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(base));
  if (!view.dense() || IsSmall(view))
    return std::make_shared<const HostTensor>(CopyOfView(*data, view));
  const std::byte* first = data->bytes().data() + view.offset * SizeOf(view.dtype);
  return std::make_shared<const HostTensor>(
      HostTensor::Borrowed(view.dtype, view.shape, {data, first}));
}

bool ConvertsFloats(const Computation& node) {
  const auto* unary = node.op.As<Unary>();
  return (node.op.As<TypeCast>() != nullptr ||
          (unary != nullptr && unary->function == Unary::Function::kIdentity)) &&
         IsFloat(node.tensors.at("src").dtype) && IsFloat(node.tensors.at("dst").dtype);
}

}  // namespace

// The lock guards the tables alone. Nothing is computed under it.
class ConstantCache::Tables {
 public:
  // Where a derived constant's elements lie in another.
  struct BaseView {
    std::weak_ptr<const HostTensor> base;  // The derived constant holds it.
    TensorInfo view;
  };

  struct Lineage {
    Digest digest = {};
    int steps = 0;  // The operators that a load runs.
    std::shared_ptr<const BaseView> as_view;
  };

  SharedTensor Intern(const SharedTensor& constant) {
    const Digest digest = LineageOf(constant).digest;
    const std::lock_guard lock(mutex_);
    return Canonical(digest, constant);
  }

  absl::StatusOr<SharedTensor> Derive(const Computation& node, const std::string& slot,
                                      const Evaluator& evaluator) {
    const TensorInfo& dst = node.tensors.at(slot);
    if (const auto found = node.inputs.find("src"); found != node.inputs.end()) {
      const SharedTensor& src = found->second;
      const auto earlier = src->has_loader() ? LineageOf(src).as_view : nullptr;
      const SharedTensor base = earlier != nullptr ? earlier->base.lock() : nullptr;
      // A broadcast is left to the evaluator, which can check that it fits in memory.
      if (dst.elements() <= src->elements()) {
        if (const auto view = base ? ViewOf(node.op, earlier->view, slot, dst) : std::nullopt)
          return View(base, *view);
        if (const auto view = ViewOf(node.op, src->info(), slot, dst)) return View(src, *view);
      }
      // Converting first lets a table and its transpose share one converted copy.
      if (base != nullptr && base->elements() == src->elements() && ConvertsFloats(node)) {
        const TensorInfos tensors = {{"src", base->info()}, {"dst", {dst.dtype, base->shape()}}};
        TESSERA_ASSIGN_OR_RETURN(
            const SharedTensor converted,
            Derive({node.name, node.op, tensors, {{"src", base}}}, slot, evaluator));
        TensorInfo view = earlier->view;
        view.dtype = dst.dtype;
        return View(converted, view);
      }
    }
    return Result(node, slot, evaluator);
  }

  absl::StatusOr<Finding> Remember(const Digest& key,
                                   absl::FunctionRef<absl::StatusOr<Finding>()> find) {
    std::unique_lock lock(mutex_);
    if (const auto found = findings_.find(key); found != findings_.end()) return found->second;
    absl::StatusOr<Finding> finding;
    if (auto old = old_findings_.extract(key)) {
      finding = std::move(old.mapped());
    } else {
      lock.unlock();
      finding = find();
      if (!finding.ok()) return finding;
      lock.lock();
    }
    if (finding_bytes_ > kGenerationBytes) {
      old_findings_ = std::exchange(findings_, {});
      finding_bytes_ = 0;
    }
    finding_bytes_ += kEntryBytes;
    for (const SharedTensor& tensor : *finding) finding_bytes_ += tensor->info().span_bytes();
    return findings_.try_emplace(key, *std::move(finding)).first->second;
  }

  Lineage LineageOf(const SharedTensor& constant) {
    std::unique_lock lock(mutex_);
    if (const Lineage* known = Known(constant)) return *known;
    Fingerprint hash;
    hash.Add(constant->has_loader() ? Kind::kAddress : Kind::kContents);
    if (constant->has_loader()) {
      hash.Add(next_serial_++);  // An address may come again, for another constant.
    } else {
      lock.unlock();
      hash.Add(constant->info()).Add(DigestOf(constant->bytes()));
      lock.lock();
    }
    return Record(constant, {DigestOf(hash)});
  }

 private:
  struct Entry {
    std::weak_ptr<const HostTensor> constant;
    Lineage lineage;
  };

  absl::StatusOr<SharedTensor> View(const SharedTensor& base, const TensorInfo& view) {
    if (view.shape == base->shape() && view.dense()) return base;
    if (!IsCostlyToRead(*base)) return LoadView(base, view);
    const Lineage parent = LineageOf(base);
    Fingerprint hash;
    hash.Add(Kind::kView).Add(parent.digest).Add(view.shape).Add(view.offset);
    for (int axis = 0; axis < view.rank(); ++axis)
      hash.Add(view.dim(axis) > 1 ? view.stride(axis) : 0);
    return Derived({DigestOf(hash), parent.steps + 1, std::make_shared<BaseView>(base, view)}, view,
                   /*reads_much=*/true, [base, view] { return LoadView(base, view); });
  }

  absl::StatusOr<SharedTensor> Result(const Computation& node, const std::string& slot,
                                      const Evaluator& evaluator) {
    Fingerprint hash;
    hash.Add(Kind::kResult).Add(node.op).Add(slot);
    for (const auto& [name, info] : node.tensors) hash.Add(name).Add(info);
    int steps = 1;
    bool reads_much = false;
    std::set<const HostTensor*> distinct;
    for (const auto& [name, input] : node.inputs) {
      const Lineage parent = LineageOf(input);
      hash.Add(parent.digest);
      if (parent.steps > 0 && distinct.insert(input.get()).second) steps += parent.steps;
      reads_much |= IsCostlyToRead(*input);
    }
    const Digest key = DigestOf(hash);
    if (SharedTensor known = Find(key)) return known;
    return Derived({key, steps}, node.tensors.at(slot), reads_much,
                   [node, slot, evaluator]() -> absl::StatusOr<SharedTensor> {
                     TESSERA_ASSIGN_OR_RETURN(const SharedTensors outputs,
                                              Evaluate(node, evaluator));
                     return outputs.at(slot);
                   });
  }

  // The constant that `load` computes.
  absl::StatusOr<SharedTensor> Derived(Lineage lineage, const TensorInfo& info, bool reads_much,
                                       HostTensor::Loader load) {
    const Digest key = lineage.digest;
    SharedTensor constant = Find(key);
    if (constant != nullptr) return constant;
    if (IsSmall(info)) {
      const auto find = [&]() -> absl::StatusOr<Finding> {
        TESSERA_ASSIGN_OR_RETURN(const SharedTensor result, load());
        return Finding{Intern(result)};
      };
      // It may be only a step on the way, which no graph keeps alive.
      TESSERA_ASSIGN_OR_RETURN(const Finding finding, reads_much ? Remember(key, find) : find());
      const std::lock_guard lock(mutex_);
      return Canonical(key, finding[0]);
    }
    if (lineage.steps > kMostSteps) {
      TESSERA_ASSIGN_OR_RETURN(constant, load());
      lineage = {key};
    } else {
      constant = std::make_shared<const HostTensor>(
          HostTensor::Borrowed(info.dtype, info.shape, nullptr, std::move(load)));
    }
    const std::lock_guard lock(mutex_);
    Record(constant, std::move(lineage));
    return Canonical(key, constant);
  }

  SharedTensor Find(const Digest& digest) {
    const std::lock_guard lock(mutex_);
    const auto found = by_digest_.find(digest);
    return found != by_digest_.end() ? found->second.lock() : nullptr;
  }

  // The rest are called under the lock.
  const Lineage* Known(const SharedTensor& constant) const {
    const auto found = by_address_.find(constant.get());
    return found == by_address_.end() || found->second.constant.expired() ? nullptr
                                                                          : &found->second.lineage;
  }

  const Lineage& Record(const SharedTensor& constant, Lineage lineage) {
    if (const Lineage* known = Known(constant)) return *known;
    DropTheDead();
    return (by_address_[constant.get()] = {constant, std::move(lineage)}).lineage;
  }

  SharedTensor Canonical(const Digest& digest, const SharedTensor& candidate) {
    DropTheDead();
    std::weak_ptr<const HostTensor>& entry = by_digest_[digest];
    if (SharedTensor known = entry.lock()) return known;
    entry = candidate;
    return candidate;
  }

  // Sweeps whenever the tables have doubled, which takes constant time for each entry.
  void DropTheDead() {
    if (by_address_.size() + by_digest_.size() < next_sweep_) return;
    absl::erase_if(by_address_, [](const auto& entry) { return entry.second.constant.expired(); });
    absl::erase_if(by_digest_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * (by_address_.size() + by_digest_.size()) + 1024;
  }

  std::mutex mutex_;
  absl::flat_hash_map<const HostTensor*, Entry> by_address_;
  absl::flat_hash_map<Digest, std::weak_ptr<const HostTensor>> by_digest_;
  size_t next_sweep_ = 0;
  uint64_t next_serial_ = 0;
  // When the newer generation is full, the older is dropped, but for what was asked for again.
  absl::flat_hash_map<Digest, Finding> findings_;
  absl::flat_hash_map<Digest, Finding> old_findings_;
  int64_t finding_bytes_ = 0;
};

ConstantCache::ConstantCache() : tables_(std::make_unique<Tables>()) {}
ConstantCache::~ConstantCache() = default;

SharedTensor ConstantCache::Intern(const SharedTensor& constant) {
  return tables_->Intern(constant);
}

absl::StatusOr<SharedTensor> ConstantCache::Derive(const Computation& node, const std::string& slot,
                                                   const Evaluator& evaluator) {
  return tables_->Derive(node, slot, evaluator);
}

absl::StatusOr<ConstantCache::Finding> ConstantCache::Remember(
    absl::string_view question, std::span<const SharedTensor> constants,
    absl::FunctionRef<absl::StatusOr<Finding>()> find) {
  Fingerprint hash;
  hash.Add(Kind::kFinding).Add(question);
  for (const SharedTensor& constant : constants)
    hash.Add(constant != nullptr ? tables_->LineageOf(constant).digest : Digest());
  return tables_->Remember(DigestOf(hash), find);
}

}  // namespace tessera::graph
