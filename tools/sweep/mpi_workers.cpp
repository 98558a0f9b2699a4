#include "tools/sweep/mpi_workers.h"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <random>

#include "core/error.h"
#include "core/integers.h"
#include "core/parallel.h"

#ifdef STEPCAST_MPI
#include <mpi.h>
#endif

namespace stepcast {
namespace {

/// Open MPI's mpirun sets the first. MPICH's, Intel's and Slurm's launchers set the second, or only
/// a PMIx rank.
bool is_under_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* size = std::getenv(name)) return std::string_view(size) != "1";
  }
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return std::getenv("PMIX_RANK") != nullptr &&
         (tasks == nullptr || std::string_view(tasks) != "1");
}

#ifdef STEPCAST_MPI

void init_mpi(int& rank, int& size) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  if (level < MPI_THREAD_SERIALIZED)
    throw std::runtime_error("this MPI library can't be called from several threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

void finalize_mpi() { MPI_Finalize(); }

template <class List>
void broadcast_list(List& list) {
  int count = length(list);
  MPI_Bcast(&count, 1, MPI_INT, 0, MPI_COMM_WORLD);
  list.resize(count);
  MPI_Bcast(list.data(), count * static_cast<int>(sizeof(typename List::value_type)), MPI_BYTE, 0,
            MPI_COMM_WORLD);
}

void send_to_root(const std::string& text) {
  MPI_Send(text.data(), length(text), MPI_CHAR, 0, 0, MPI_COMM_WORLD);
}

std::optional<std::string> receive(bool waits) {
  MPI_Status status;
  int has_arrived = 1;
  waits ? MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status)
        : MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &has_arrived, &status);
  if (has_arrived == 0) return std::nullopt;
  int count = 0;
  MPI_Get_count(&status, MPI_CHAR, &count);
  std::string text(count, ' ');
  MPI_Recv(text.data(), count, MPI_CHAR, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return text;
}

#else

void init_mpi(int& /*rank*/, int& /*size*/) {
  throw InputError(
      "this stepcast was built without MPI, so every rank would do the whole sweep. Run it without "
      "the launcher, or install MPI (libopenmpi-dev) and build again.");
}

// Without a launcher, none of these is called.
void finalize_mpi() {}
template <class List>
void broadcast_list(List& /*list*/) {}
void send_to_root(const std::string& /*text*/) {}
std::optional<std::string> receive(bool /*waits*/) { return std::nullopt; }

#endif

/// Every rank shuffles the indices in the same way first, since slow rows come in regular patterns.
/// Runs of neighbours stay together, since they often share their lowering.
std::vector<int> part_of(const std::vector<int>& indices, int rank, int size) {
  const int run = std::clamp(length(indices) / (16 * size), 1, 64);
  std::vector<int> starts;
  for (int start = 0; start < length(indices); start += run) starts.push_back(start);
  std::ranges::shuffle(starts, std::minstd_rand());
  std::vector<int> part;
  for (int position = rank; position < length(starts); position += size) {
    const int start = starts[position];
    part.insert(part.end(), indices.begin() + start,
                indices.begin() + std::min(start + run, length(indices)));
  }
  return part;
}

}  // namespace

MpiWorkers::MpiWorkers() : uses_mpi_(is_under_launcher()) {
  if (uses_mpi_) init_mpi(rank_, size_);
}

MpiWorkers::~MpiWorkers() {
  if (uses_mpi_ && std::uncaught_exceptions() == 0) finalize_mpi();
}

void MpiWorkers::broadcast(std::vector<int>& numbers) const {
  if (uses_mpi_) broadcast_list(numbers);
}

void MpiWorkers::broadcast(std::string& text) const {
  if (uses_mpi_) broadcast_list(text);
}

void MpiWorkers::distribute(const std::vector<int>& indices, int jobs,
                            const std::function<Record(int)>& work,
                            const std::function<void(int, Record)>& take) const {
  const std::vector<int> own = part_of(indices, rank_, size_);
  int awaited = is_root() ? length(indices) - length(own) : 0;
  const auto collect = [&](bool waits) {
    for (; awaited > 0; --awaited) {
      const std::optional<std::string> message = receive(waits);
      if (!message) return;
      take(std::stoi(*message), from_json_line(message->substr(message->find(' ') + 1)));
    }
  };
  std::mutex mutex;
  const auto do_one = [&](int position) {
    Record result = work(own[position]);
    const std::scoped_lock lock(mutex);
    if (!is_root()) return send_to_root(std::to_string(own[position]) + " " + to_json_line(result));
    take(own[position], std::move(result));
    collect(false);
  };
  for_each_index(length(own), do_one, jobs);
  collect(true);
}

}  // namespace stepcast
