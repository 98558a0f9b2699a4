#include "core/files.h"

#include <gmock/gmock.h>

#include "support/scratch.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;

void write_new(std::ostream& out) { out << "new"; }

TEST(OutputFiles, AFailureLeavesEarlierFilesWholeAndNothingElse) {
  const Scratch scratch;
  write("a.txt", "old");
  {
    OutputFiles files;
    files.add("a.txt", write_new);
    const auto fail = [](std::ostream& out) { out.setstate(std::ios::badbit); };
    EXPECT_THROW(files.add("b.txt", fail), std::runtime_error);
  }
  EXPECT_THAT(scratch.files(), ElementsAre("a.txt"));
  EXPECT_EQ(read("a.txt"), "old");
}

TEST(OutputFiles, WritesThroughALinkAndMakesFolders) {
  const Scratch scratch;
  write("real.txt", "old");
  std::filesystem::create_symlink("real.txt", "link.txt");
  OutputFiles files;
  files.add("link.txt", write_new);
  files.add("deep/er/b.txt", write_new);
  EXPECT_THROW(files.add("real.txt", write_new), InputError);
  EXPECT_THROW(files.add("deep", write_new), InputError);
  files.commit();
  EXPECT_EQ(read("real.txt"), "new");
  EXPECT_EQ(read("deep/er/b.txt"), "new");
}

TEST(ReadFile, RefusesAFolderAndALargeFile) {
  const Scratch scratch;
  write("folder/big", "12345");
  EXPECT_THROW(read_file("folder", 1_MiB), InputError);
  EXPECT_THROW(read_file("folder/big", Bytes(4)), InputError);
  EXPECT_EQ(read_file("folder/big", Bytes(5)), "12345");
}

}  // namespace
}  // namespace stepcast::test
