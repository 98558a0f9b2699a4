#include <gmock/gmock.h>

#include "core/plain_text.h"
#include "support/scratch.h"
#include "tools/frameworks/shell/script.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

/// The last command's words, with ~ after each one that is in doubt.
std::string last_command(const std::string& script) {
  const shell::Script read = shell::read_script(script, "job.sh");
  std::string text;
  for (const shell::Word& word : read.commands.at(read.commands.size() - 1)) {
    text += (text.empty() ? "" : " ") + word.text + (word.uncertainty.empty() ? "" : "~");
  }
  return text;
}

std::string script_refusal(const std::string& script) {
  try {
    shell::read_script(script, "job.sh");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Shell, FollowsWhatTheTextDecides) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"A=\"--a 1 \\\n  --b 2\n  --c=3\"\nrun $A", "run --a 1 --b 2 --c=3"},
      {"A=(\n--a 1 # one\n\"--b 2\"\n)\nB=(--c)\nA+=(\"${B[@]}\")\nrun ${A[@]} ${A[1]}",
       "run --a 1 --b 2 --c 1"},
      {"A=${A:-4}; B=${1:-\"x\"}; C=2; : ${D:=5}; run $A $B ${C:-9} $D ${C:+on}", "run 4 x 2 5 on"},
      {"G=8; N=3; run $(($G * N)) $(( (1+2)*4 - 2**3 / 3 ))", "run 24 10"},
      {"let A=2*3; ((B = A + 1)); run $B", "run 7"},
      {"S=7; if [ $S -gt 7 ]; then A=1; elif [[ $S == 7 && -n $S ]]; then A=2; else A=3; fi; run "
       "$A",
       "run 2"},
      {"S=13B\ncase $S in\n7B) A=1;;\n13*|14B) A=2;;\n*) A=3\nesac\nrun $A", "run 2"},
      {"S=a; [ $S = b ] && S=c || S=d; run $S", "run d"},
      {"if [ -f x ]; then A=1; else A=2; exit 1; fi; run $A", "run 1"},
      {"go() { local A=$1; run --a $A \"$@\"; }\ngo 4 --b", "run --a 4 4 --b"},
      {"C=\"run --a '1'\"; srun sh -c \"$C\" 2>&1 >log", "srun sh -c run --a 1"},
      {"A=1\ncat <<'END' >file\nA=2 it's\nEND\nrun $A # --b", "run 1"},
      {"A=2; f() { local A=8; B=$A; }; f; run $A $B", "run 2 8"},
      {"A=2; A=4 echo hi; A=5 run $A", "run 2"},
      {"f() { run $A; }; A=4 f", "run 4"},
      {"A=2; printf -v A %d 4; run $A", "run ?~"},
      {"A=1; (A=2; exit); run $A", "run 1"},
      {"for A in 4; do run $A; done", "run 4"},
  };
  for (const auto& [script, command] : cases) EXPECT_EQ(last_command(script), command) << script;
}

TEST(Shell, NeverGuesses) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"run $A $(nproc) `nproc` $((A + 1)) $((1 / 0)) $((2 ** 62 * 2))", "run ?~ ?~ ?~ ?~ ?~ ?~"},
      {"if [ \"$1\" = big ]; then A=48; else A=40; fi; run --a $A", "run --a 48~ 40~"},
      {"A='--a 1'; if [ -f x ]; then A=\"$A --b\"; fi; run $A", "run --a 1 --b~"},
      {"A='--a 1'; [ -f x ] && A=\"--b $A\"; run $A", "run --b~ --a 1"},
      {"if [ -f x ]; then A=1; else A=1; fi; run $A", "run 1"},
      {"case $1 in a) A=1;; *) A=2;; esac; run $A", "run 1~ 2~"},
      {"A=$(nproc); run ${A:-8}", "run ?~"},
      {"A=(1 2); A[0]=3; B=1; ((B += 1)); run ${A[@]} $B", "run ?~ ?~"},
      {"for A in 1 2; do run $A; done", "run ?~"},
  };
  for (const auto& [script, command] : cases) EXPECT_EQ(last_command(script), command) << script;
}

TEST(Shell, ReadsSourcedFilesAndRunsNothing) {
  const Scratch scratch;
  write("sizes.sh", "A=4\ntouch one");
  const std::string script = "source ./sizes.sh\n. gone.sh\nB=$(touch two)\nrun $A >three";
  EXPECT_EQ(last_command(script), "run 4");
  EXPECT_EQ(shell::read_script(script, "job.sh").unread_files.at(0).text, "gone.sh");
  EXPECT_THAT(scratch.files(), testing::ElementsAre("sizes.sh"));
}

TEST(Shell, RefusesBrokenAndEndlessScripts) {
  EXPECT_THAT(script_refusal("A=1\nB=\"2\nC=3"), HasSubstr("job.sh:2: a \" in the word"));
  EXPECT_THAT(script_refusal("if true; then\nA=1"),
              HasSubstr("job.sh:2: read as a shell script, this needs 'fi'"));
  EXPECT_THAT(script_refusal("f() { f; f; }; f"), HasSubstr("too involved"));
  EXPECT_THAT(script_refusal("A=x; f() { A=$A$A; f; }; f"), HasSubstr("grows beyond"));
  EXPECT_THAT(script_refusal(std::string(10'000, '(')), HasSubstr("nested too deeply"));
}

TEST(Shell, QuotedTextStaysText) {
  EXPECT_EQ(shell::quoted_word("4095,0"), "4095,0");
  EXPECT_EQ(shell::quoted_word("it's $(x)"), R"('it'\''s $(x)')");
}

TEST(PlainText, DropsTheMarksOfEditors) {
  EXPECT_EQ(plain_text("\xEF\xBB\xBFx\r\ny\rz\u00a0!"), "x\ny\nz !");
  EXPECT_EQ(plain_text(std::string("\xFF\xFEx\0\xE9\0\r\0\n\0", 10)), "x\u00e9\n");
}

}  // namespace
}  // namespace stepcast::test
