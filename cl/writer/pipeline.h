// A staged copy pipeline: a ring of stages in local memory is filled some steps ahead of its use.
//
// A kernel says how to fill a stage and how to consume one, and the pipeline owns the ring and all
// synchronisation. It runs in one of two ways. In lockstep, every work-item both fills and
// consumes, with one barrier a step. With producers, extra work-items after the consumers only
// fill, and run ahead into the next job; that needs a BulkCopyEngine.

#ifndef TESSERA_CL_WRITER_PIPELINE_H_
#define TESSERA_CL_WRITER_PIPELINE_H_

#include <functional>
#include <optional>

#include "cl/writer/bulk_copy_engine.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

struct FillRequest {
  Tile stage;
  // In lockstep this runs past the job's last step. Nothing may be read from global memory then.
  Tile step;
  std::optional<Mbarrier> mbarrier;  // With producers: the one that bulk loads complete.
};

// Starts to fill a stage. It returns what remains to be done, such as writing registers to local
// memory, which the pipeline puts off for as long as it can.
using Fill = std::function<KernelWriter::Body(const FillRequest&)>;

// Starts both, and then finishes both.
Fill FillBoth(const Fill& first, const Fill& second);

struct Consumer {
  std::function<void(const Tile& stage)> consume;
  // Waits until all but the last `pending` consumed stages are no longer read. May be empty.
  std::function<void(int pending)> drain;
  KernelWriter::Body finish;
};

struct PipelineJob {
  Tile steps;  // At least 1, and the same in the whole work-group.
  // Each is called once for the job, to write what its steps share.
  std::function<Fill(const Tile& thread, int threads)> start_filling;
  std::function<Consumer()> start_consuming;
};

struct Pipeline {
  int stages = 2;
  int consumers = 0;  // Work-items. With producers, a multiple of kWarp.
  int producers = 0;  // 0 for lockstep, 1 if bulk loads do all the filling, or a multiple of kWarp.
  // Writes the loop, if any, over the work-group's jobs, and passes each to `run`.
  std::function<void(const std::function<void(const PipelineJob&)>& run)> for_each_job;
  // Written once, after all the jobs of the work-items that consume.
  KernelWriter::Body after_consuming;
};

// Also sets the kernel's local size. With producers, it starts with a barrier.
void WritePipeline(KernelWriter& w, const Pipeline& pipeline);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_PIPELINE_H_
