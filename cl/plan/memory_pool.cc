#include "cl/plan/memory_pool.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <iterator>

#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr size_t kMostIdleBlocks = 256;
constexpr int64_t kIdleShare = 16;

// Eight sizes to each power of two, so that a shape that grows a little finds its memory again.
int64_t BlockBytes(const DeviceInfo& device, int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  const int64_t rounded = RoundUp(std::max<int64_t>(bytes, 1), std::max<int64_t>(step, 128));
  return rounded <= device.max_allocation_bytes ? rounded : bytes;
}

}  // namespace

MemoryPool::Lease::~Lease() {
  if (const std::shared_ptr<MemoryPool> pool = pool_.lock(); pool != nullptr && reusable_)
    pool->TakeBack(block_);
}

absl::StatusOr<std::shared_ptr<MemoryPool::Lease>> MemoryPool::Lend(const TensorInfo& info) {
  if (info.storage != Storage::kBuffer) {
    TESSERA_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(context_, info));
    return std::make_shared<Lease>(std::weak_ptr<MemoryPool>(), Blocks{{std::move(image)}});
  }
  TESSERA_ASSIGN_OR_RETURN(Blocks block, Take(BlockBytes(context_.info(), info.span_bytes())));
  if (Tensor& tensor = block.front().tensor; tensor.info() != info) {
    TESSERA_ASSIGN_OR_RETURN(tensor, tensor.View(info));
  }
  return std::make_shared<Lease>(weak_from_this(), std::move(block));
}

void MemoryPool::Clear() {
  Blocks freed;  // After the lock.
  const std::lock_guard lock(mutex_);
  freed.swap(idle_);
  idle_bytes_ = 0;
}

absl::StatusOr<MemoryPool::Blocks> MemoryPool::Take(int64_t bytes) {
  const std::thread::id thread = std::this_thread::get_id();
  Blocks taken;
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        idle_, [&](const Block& block) { return block.thread == thread && block.bytes == bytes; });
    if (found != idle_.end()) {
      taken.splice(taken.end(), idle_, found);
      idle_bytes_ -= bytes;
      return taken;
    }
  }
  const TensorInfo info(DataType::kU8, {bytes});
  absl::StatusOr<Tensor> made = Tensor::Allocate(context_, info);
  if (absl::IsResourceExhausted(made.status())) {
    Clear();
    made = Tensor::Allocate(context_, info);
  }
  TESSERA_RETURN_IF_ERROR(made.status());
  taken.push_back({*std::move(made), bytes, thread});
  return taken;
}

void MemoryPool::TakeBack(Blocks& block) {
  const int64_t limit = context_.info().global_memory_bytes / kIdleShare;
  const int64_t bytes = block.front().bytes;
  if (bytes > limit) return;
  Blocks freed;  // After the lock.
  const std::lock_guard lock(mutex_);
  idle_.splice(idle_.begin(), block);
  idle_bytes_ += bytes;
  while (idle_bytes_ > limit || idle_.size() > kMostIdleBlocks) {
    idle_bytes_ -= idle_.back().bytes;
    freed.splice(freed.end(), idle_, std::prev(idle_.end()));
  }
}

}  // namespace tessera
