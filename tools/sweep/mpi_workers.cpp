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
bool is_one_of_several() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* size = std::getenv(name)) return std::string_view(size) != "1";
  }
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return std::getenv("PMIX_RANK") != nullptr &&
         (tasks == nullptr || std::string_view(tasks) != "1");
}

#ifdef STEPCAST_MPI

void join(int& rank, int& size) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  if (level < MPI_THREAD_SERIALIZED)
    throw std::runtime_error("this MPI library can't be called from several threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

void leave() { MPI_Finalize(); }

template <class List>
void broadcast(List& list) {
  int count = length(list);
  MPI_Bcast(&count, 1, MPI_INT, 0, MPI_COMM_WORLD);
  list.resize(count);
  MPI_Bcast(list.data(), count * static_cast<int>(sizeof(typename List::value_type)), MPI_BYTE, 0,
            MPI_COMM_WORLD);
}

void send_to_leader(const std::string& text) {
  MPI_Send(text.data(), length(text), MPI_CHAR, 0, 0, MPI_COMM_WORLD);
}

std::optional<std::string> receive(bool waits) {
  MPI_Status status;
  int has_come = 1;
  waits ? MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status)
        : MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &has_come, &status);
  if (has_come == 0) return std::nullopt;
  int count = 0;
  MPI_Get_count(&status, MPI_CHAR, &count);
  std::string text(count, ' ');
  MPI_Recv(text.data(), count, MPI_CHAR, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return text;
}

#else

void join(int& /*rank*/, int& /*size*/) {
  throw InputError(
      "this stepcast was built without MPI, so every rank would do the whole sweep. Run it without "
      "the launcher, or install MPI (libopenmpi-dev) and build again.");
}

// A process that is alone calls none of these.
void leave() {}
template <class List>
void broadcast(List& /*list*/) {}
void send_to_leader(const std::string& /*text*/) {}
std::optional<std::string> receive(bool /*waits*/) { return std::nullopt; }

#endif

/// Shuffled alike everywhere, because a sweep's slow rows come in regular patterns.
std::vector<int> part_of(std::vector<int> indices, int rank, int size) {
  std::ranges::shuffle(indices, std::minstd_rand());
  std::vector<int> part;
  for (int place = rank; place < length(indices); place += size) part.push_back(indices[place]);
  return part;
}

}  // namespace

MpiWorkers::MpiWorkers() : uses_mpi_(is_one_of_several()) {
  if (uses_mpi_) join(rank_, size_);
}

MpiWorkers::~MpiWorkers() {
  if (uses_mpi_ && std::uncaught_exceptions() == 0) leave();
}

void MpiWorkers::share(std::vector<int>& numbers) const {
  if (uses_mpi_) broadcast(numbers);
}

void MpiWorkers::share(std::string& text) const {
  if (uses_mpi_) broadcast(text);
}

void MpiWorkers::divide(const std::vector<int>& indices, int jobs,
                        const std::function<std::string(int)>& work,
                        const std::function<void(int, const std::string&)>& take) const {
  const std::vector<int> own = part_of(indices, rank_, size_);
  int awaited = leads() ? length(indices) - length(own) : 0;
  const auto collect = [&](bool waits) {
    for (; awaited > 0; --awaited) {
      const std::optional<std::string> message = receive(waits);
      if (!message) return;
      take(std::stoi(*message), message->substr(message->find(' ') + 1));
    }
  };
  std::mutex turn;
  const auto do_one = [&](int place) {
    const std::string result = work(own[place]);
    const std::scoped_lock lock(turn);
    if (!leads()) return send_to_leader(std::to_string(own[place]) + " " + result);
    take(own[place], result);
    collect(false);
  };
  for_each_index(length(own), do_one, jobs);
  collect(true);
}

}  // namespace stepcast
