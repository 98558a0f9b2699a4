#pragma once

#include <functional>
#include <string>
#include <vector>

#include "results/record.h"

namespace stepcast {

/// The processes that share a sweep: the ranks of an MPI launcher, or else this one alone.
///
/// The root, rank 0, decides what is to be done and gets every result. A process that leaves by an
/// exception doesn't finalise MPI, so the launcher stops the others.
class MpiWorkers {
 public:
  /// Throws an InputError under a launcher if this build has no MPI.
  MpiWorkers();
  MpiWorkers(const MpiWorkers&) = delete;
  MpiWorkers& operator=(const MpiWorkers&) = delete;
  ~MpiWorkers();

  [[nodiscard]] bool is_root() const { return rank_ == 0; }

  /// Gives every rank the root's value.
  void broadcast(std::vector<int>& numbers) const;
  void broadcast(std::string& text) const;

  /// Every rank calls this with the same indices, and does its part of them on `jobs` threads. On
  /// the root, `take` receives all results, one at a time.
  void distribute(const std::vector<int>& indices, int jobs, const std::function<Record(int)>& work,
                  const std::function<void(int, Record)>& take) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  bool uses_mpi_ = false;
};

}  // namespace stepcast
