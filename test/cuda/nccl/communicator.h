#pragma once

#include "test/cuda/device/stream.h"
#include "test/cuda/nccl/exchange.h"

namespace tb::stand_in {

struct Collective {
  Address send;
  Address receive;
  Signature signature;
};

class Communicator : public InContext, public std::enable_shared_from_this<Communicator> {
public:
  static constexpr const char* kNoun = "communicator";

  /// Waits until all ranks have come.
  static std::shared_ptr<Communicator> join(const ncclUniqueId& id, int ranks, int rank);

  Communicator(const ncclUniqueId& id, int ranks, int rank);

  void submit(Collective operation, Stream& stream);

  /// Waits for the queued collectives.
  void destroy();

  /// Makes the queued collectives end at once, with garbage for results.
  void abort();

  ncclResult_t asyncError() const { return asyncError_; }

private:
  bool advance(const Collective& operation, bool& isPosted, Effects& effects);
  bool post(const Collective& operation);
  bool havePeersPosted(const Signature& signature) const;
  void serveWaitingPeers();
  void requireNoGraphs(const char* verb) const;

  int ranks_;
  int rank_;
  Exchange exchange_;
  uint64_t finished_ = 0;
  /// Each collective counts as a write to this address, so any two must be ordered.
  Address orderAddress_ = newHandle();
  /// Shared by every graph that holds a collective.
  std::shared_ptr<int> graphToken_ = std::make_shared<int>();
  bool isWarm_ = false;
  bool isClosed_ = false;
  ncclResult_t asyncError_ = ncclSuccess;
};

} // namespace tb::stand_in
