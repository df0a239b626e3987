// Passes values between the work-groups of one launch, round after round. It is what a persistent
// kernel has in place of a grid barrier. Each word carries 16 bits of a value beside the number of
// its round, so a value is its own flag and arrives after one trip through the cache, not three.
//
//   const Exchange exchange(w, words, gave_up, patience);
//   w.For("round", {.end = rounds}, [&](const Tile& round) {
//     const Tile first = (round & 1) * count;
//     exchange.Post(round, first + own, value);
//     w.Barrier();
//     const Tile received = exchange.Await(round, {first + wanted});
//     w.Barrier();
//     w.If(exchange.Intact(), [&] { ... });
//   });
//
// OpenCL does not promise that work-groups run at the same time, so every wait is bounded. One that
// runs out sets `gave_up`, which ends the others' too. A later launch must look at that word, and
// do the work in some other way if it is set.
//
// Two sets of words, used in turn, are enough if each group awaits something from all its readers.

#ifndef TESSERA_CL_WRITER_EXCHANGE_H_
#define TESSERA_CL_WRITER_EXCHANGE_H_

#include <vector>

#include "cl/writer/array.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

class Exchange {
 public:
  static constexpr int kAwaitedWords = 4;
  static int WordsFor(DataType type) { return SizeOf(type) / 2; }

  // Both arrays are of u32 in global memory, and zeros when the launch begins. `words` is aligned
  // to 16 bytes. A wait looks `patience` times. The whole group must get here.
  Exchange(KernelWriter& w, const Array& words, const Array& gave_up, const Tile& patience);

  // Writes a scalar of 16 or 32 bits into the aligned words from `index` on.
  void Post(const Tile& round, const Tile& index, const Tile& value) const;
  // Waits for the aligned kAwaitedWords from each index on, and gives each one's 64 bits of values
  // as a row of u32. A barrier must come between the group's own posts and this.
  Tile Await(const Tile& round, const std::vector<Tile>& indices) const;
  // Whether all the group's waits have succeeded. A barrier must part this from any Await.
  Tile Intact() const;

 private:
  KernelWriter& w_;
  Array words_;
  Array gave_up_;
  Array failed_;  // The group's own copy.
  Tile patience_;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_EXCHANGE_H_
