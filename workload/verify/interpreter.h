#pragma once

#include <deque>
#include <tuple>

#include "workload/program/training_step.h"
#include "workload/verify/reference.h"

namespace stepcast {

/// Runs a lowered program on numbers. Each rank has its own memory, and learns of the others only
/// through the program's collectives and sends.
///
/// A task on a side stream runs as late as the program's waits allow, so a missing wait shows.
class Interpreter {
 public:
  Interpreter(const Job& job, const TrainingStep& step, const StepInputs& inputs);

  /// Throws a SimulationError if a task reads what nothing wrote, or waits for ever.
  void run();

  /// What a rank holds of a tensor. `micro_batch` is ignored for tensors that outlive one.
  [[nodiscard]] const Values& value(Rank rank, int position, Tensor tensor, int micro_batch) const;

  [[nodiscard]] const Graph& graph_at(int position) const { return step_.graph_at(position); }

 private:
  class Streams;
  struct Instruction {
    const Task* task = nullptr;
    int position = 0;
    int micro_batch = 0;
    /// Its dependencies, each as a stream and the number of that stream's tasks that must be done.
    std::vector<std::pair<int, int>> after;
  };
  /// A key in a rank's memory: (position, micro-batch, tensor, name). A module's output and the
  /// next module's input share an address, as do all the tensors that stand for one piece of state.
  using Address = std::tuple<int, int, int, std::string>;

  void initialize(Rank rank);
  [[nodiscard]] std::vector<Instruction> linearize(int stage) const;
  void run_all(const std::vector<std::vector<Instruction>>& by_stage);

  /// Returns false if it has to wait for another stage.
  bool execute(int stage, const Instruction& instruction);
  bool transfer(int stage, const Instruction& instruction, const Communicator& channel);
  /// Runs the operator with this index in the task that the stage has posted last.
  void run_collective(int stage, const Communicator& group, int index);
  void run_local(Rank rank, const Instruction& instruction, const Op& op);

  [[nodiscard]] Address address(int position, Tensor tensor, int micro_batch) const;
  [[nodiscard]] const Values& read(Rank rank, const Address& where, const std::string& name) const;

  const Job& job_;
  const TrainingStep& step_;
  const StepInputs& inputs_;
  std::vector<std::vector<Rank>> ranks_of_stage_;
  std::vector<std::map<Address, Values>> memory_;
  /// By sender and receiver: messages under way, oldest first.
  std::map<std::pair<Rank, Rank>, std::deque<Values>> in_transit_;
  /// By group and stage: the collectives that the stage has reached, in order.
  std::map<std::pair<const Communicator*, int>, std::vector<const Instruction*>> posted_;
};

}  // namespace stepcast
