#include "support/json_results.h"
#include "tools/frameworks/import_file.h"
#include "tools/frameworks/shell/script.h"

namespace stepcast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string sizes_but_layers =
    " --hidden-size 1024 --num-attention-heads 8 --seq-length 2048 --micro-batch-size 1 "
    "--global-batch-size 16 --vocab-size 32000 ";

class LaunchScripts : public testing::Test {
 protected:
  /// The words of the last command that starts with or holds `run`, with ~ after doubtful ones.
  static std::string launch_of(const std::string& script,
                               const shell::Invocation& invocation = {}) {
    std::string found;
    for (const shell::Words& command : shell::read_script(script, "job.sh", invocation).commands) {
      std::string line;
      for (const shell::Word& word : command) {
        if (word.text == "run") line = "run";
        if (word.text != "run" && !line.empty())
          line += " " + word.text + (word.uncertainty.empty() ? "" : "~");
      }
      if (!line.empty()) found = line;
    }
    return found;
  }

  static std::string imported_value(const std::string& script, const std::string& key) {
    write("job.sbatch", script);
    return import_file("job.sbatch").find(key)->text;
  }

  Scratch scratch;
};

TEST_F(LaunchScripts, TakeArgumentsAndVariables) {
  write("job.sh",
        "SIZE=$1; PR=$2\nif [ $SIZE = small ]; then L=12; else L=24; fi\n"
        "if [ $PR = half ]; then P=--fp16; elif [ $PR = brain ]; then P=--bf16; fi\n"
        "torchrun --nproc_per_node ${GPUS:-8} pretrain_gpt.py --num-layers $L" +
            sizes_but_layers + "$P \"${@:3}\"\n");
  const Exit small = stepcast("import job.sh -- small brain");
  EXPECT_EQ(small.err, "");
  EXPECT_THAT(small.out, AllOf(HasSubstr("layers: 12"), HasSubstr(" precision: bf16"),
                               HasSubstr("devices: 8")));
  EXPECT_THAT(stepcast("import job.sh --env GPUS=4 -- large half --seq-length 512").out,
              AllOf(HasSubstr("layers: 24"), HasSubstr(" precision: fp16"), HasSubstr("devices: 4"),
                    HasSubstr("seq_len: 512")));
  EXPECT_THAT(stepcast("import job.sh").err, HasSubstr("give them after --"));
  EXPECT_EQ(stepcast("import -- job.sh").out, stepcast("import job.sh").out);
  EXPECT_THAT(refusal_of("import job.sh small"), HasSubstr("arguments after --"));
  EXPECT_THAT(refusal_of("import job.sh --env GPUS"), HasSubstr("Write NAME=VALUE"));
  write("config.json", "{}");
  EXPECT_THAT(refusal_of("import config.json -- small"), HasSubstr("only a script takes"));
}

// The expected words are those that bash gives.
TEST_F(LaunchScripts, ReadArgumentsAsTheShellDoes) {
  const std::vector<std::tuple<std::string, std::vector<std::string>, std::string>> cases{
      {"run $# $2 ${3:-x} ${3-y} $4", {"a", "b"}, "run 2 b x y"},
      {"A=$1; shift; run $A $# \"$@\"", {"a", "b", "c"}, "run a 2 b c"},
      {"run ${10} $10", split("1 2 3 4 5 6 7 8 9 x", " "), "run x 10"},
      {"if [ $# -lt 1 ]; then A=none; else A=$1; fi; run $A", {}, "run none"},
      {"A=1; B=0; while [[ $# -gt 0 ]]; do case $1 in --a) A=$2; shift 2;; --b) B=1; shift;; "
       "*) break;; esac; done; run $A $B $@",
       {"--b", "--a", "7", "rest", "--a"},
       "run 7 1 rest --a"},
      {"for x in \"$@\"; do case $x in --a=*) A=${x#*=}; continue;; esac; B=${x%%.*}; done; run $A "
       "$B",
       {"m.n.o", "--a=4"},
       "run 4 m"},
      {"while getopts a:b o; do case $o in a) A=$OPTARG;; b) B=on;; esac; done\n"
       "shift $((OPTIND - 1)); run $A $B $1",
       {"-b", "-a", "3", "z"},
       "run 3 on z"},
      {"A=0; B=0; while true; do case $1 in -a) A=$2;; -b) B=$2;; *) break;; esac; shift 2; done\n"
       "run $A $B",
       {"-a", "1", "-b", "2"},
       "run 1 2"},
      {"set -- p q; f() { shift; B=$1; }; f 1 2; run $B $1", {"a"}, "run 2 p"},
  };
  for (const auto& [script, arguments, launch] : cases)
    EXPECT_EQ(launch_of(script, {.arguments = arguments}), launch) << script;
  EXPECT_EQ(launch_of("[ -f x ] && shift; run $1", {.arguments = {{"a", "b"}}}), "run b~ a~");
  EXPECT_EQ(launch_of("B=0; while more; do [ $1 = -b ] && B=1; shift; done; run $B",
                      {.arguments = {{"-a", "-b"}}}),
            "run 1~ 0~ 0~");
  EXPECT_EQ(launch_of("A=1; while [ $# -gt 0 ]; do A=$1; shift; done; run $A"), "run ?~ 1~");
}

TEST_F(LaunchScripts, AStartedScriptSeesItsArgumentsAndWhatIsExported) {
  write("train.sh", "A=${A:-unset}; run $A $2; A=changed; exit");
  write("sub/inner.sh", "source \"$(dirname \"$0\")/sizes.sh\"; run $SIZE");
  write("sub/sizes.sh", "SIZE=7");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"A=1; bash train.sh x y", "run unset y"},
      {"export A=1; sh -eux train.sh '' y", "run 1 y"},
      {"A=1; export A; srun -l ./train.sh", "run 1"},
      {"set -a; A=1; set +a; exec bash -o pipefail train.sh", "run 1"},
      {"A=2 ./train.sh", "run 2"},
      {"A=2 ./train.sh; ./train.sh", "run unset"},
      {"mpirun -np 2 -x A=3 train.sh", "run 3"},
      {"srun --export=ALL,A=4,B=5 /bin/bash train.sh", "run 4"},
      {"srun bash -c \"export A=5 && bash train.sh x y > log\"", "run 5 y"},
      {"export A=6; ssh node bash train.sh", "run ?~"},
      {R"(export "A=7"; bash train.sh)", "run 7"},
      {R"(set -- A=8; for a in "$@"; do export "$a"; done; bash train.sh)", "run 8"},
      {R"(set -o allexport; B=A=9; eval "$B"; bash train.sh)", "run 9"},
      {"export $(cat job.env | xargs); bash train.sh", "run ?~"},
      {"eval $(cat job.env); run ${A:-1}", "run ?~"},
      {R"sh(eval "$(conda shell.bash hook)"; bash train.sh)sh", "run unset"},
      {"read A B; run ${A:-1}", "run ?~"},
      {"export A=1; env -u A bash train.sh", "run unset"},
      {"export A=1; env -i bash train.sh", "run unset"},
      {"docker run --env-file job.env image bash train.sh", "run ?~"},
      {"SINGULARITYENV_A=4 singularity exec image bash train.sh", "run 4"},
      {"A=1; bash train.sh; run $A", "run 1"},
      {"cd sub; bash inner.sh", "run 7"},
      {"D=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" &>/dev/null && pwd); srun $D/sub/inner.sh",
       "run 7"},
      {"chmod +x train.sh; cp train.sh x; echo bash train.sh", ""},
  };
  for (const auto& [script, launch] : cases) EXPECT_EQ(launch_of(script), launch) << script;
}

TEST_F(LaunchScripts, RanksComeFromTheLaunchersOfBothScripts) {
  const std::string program = " pretrain_gpt.py --num-layers 4" + sizes_but_layers;
  write("train.sh", "echo python" + program + "--num-layers 9\npython" + program);
  const std::string job =
      "#SBATCH --nodes=2\n#SBATCH --ntasks-per-node=8\nmpirun -np 16 bash train.sh";
  EXPECT_EQ(imported_value(job, "cluster.devices"), "16");
  EXPECT_EQ(imported_value(job, "model.layers"), "4");

  write("node.sh", "#SBATCH -N3\ntorchrun --nnodes $SLURM_NNODES --nproc_per_node 4" + program);
  EXPECT_EQ(imported_value("sbatch node.sh", "cluster.devices"), "12");
  EXPECT_EQ(imported_value("sbatch --nodes 5 node.sh", "cluster.devices"), "20");
  write("bind.sh", "exec numactl -l \"$@\"");
  EXPECT_EQ(imported_value("srun -n 32 ./bind.sh python" + program, "cluster.devices"), "32");
}

TEST_F(LaunchScripts, AScriptThatCannotBeFollowedIsNamedOnlyIfItMatters) {
  write("broken.sh", "if then");
  write("job.sh",
        "bash broken.sh\nbash gone.sh\ntorchrun --nproc_per_node 8 pretrain_gpt.py "
        "--num-layers 4" +
            sizes_but_layers);
  EXPECT_EQ(stepcast("import job.sh").err, "");
  write("job.sh", "\nsrun bash gone.sh");
  EXPECT_THAT(refusal_of("import job.sh"),
              AllOf(HasSubstr("job.sh:2"), HasSubstr("may be in gone.sh")));
  write("job.sh", "bash job.sh");
  EXPECT_THAT(refusal_of("import job.sh"), HasSubstr("too involved"));
}

TEST_F(LaunchScripts, ProgramsThatBorrowMegatronsFlagsAreRefusedByName) {
  const std::string flags =
      " --expert_model_parallel_size 8 --micro_batch_size 1 --global_batch_size 16";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"NPROC_PER_NODE=8 megatron sft --model some/moe-model" + flags, "ms-swift"},
      {"torchrun --nproc_per_node 8 swift/cli/_megatron/pt.py" + flags, "ms-swift"},
      {"srun megatron pt config.yaml", "ms-swift"},
      {"python3 train.py --actor-num-nodes 1 --num-layers 4" + sizes_but_layers, "slime"},
      {"python3 -m verl.trainer.main_ppo data.train_batch_size=8", "verl"},
      {"python tune.py --model Qwen/Qwen3-8B --micro-batch-size 1", "tune.py with flags like"},
      {"python mine.py --num_layers 4" + flags, "has no --micro_batch_size"},
  };
  for (const auto& [script, name] : cases) {
    write("job.sh", script);
    EXPECT_THAT(refusal_of("import job.sh"), HasSubstr(name)) << script;
  }
  write("job.sh",
        "swift sft --model x\ntorchrun pretrain_gpt.py --num-layers 4" + sizes_but_layers);
  EXPECT_THAT(stepcast("import job.sh").err, Not(HasSubstr("ms-swift")));
}

}  // namespace
}  // namespace stepcast::test
