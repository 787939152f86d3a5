#pragma once

#include <mpi.h>

#include <cstddef>

namespace tb::runtime {

/// MPI counts in `int`, so longer transfers are split.
inline constexpr size_t kMaxMessageBytes = size_t{1} << 30;

/// All ranks, on a channel of their own: its calls need no order relative to other channels'.
/// MPI_Finalize frees it.
struct MpiChannel {
  MpiChannel() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
  }

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 0;
};

} // namespace tb::runtime
