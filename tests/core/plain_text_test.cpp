#include "core/plain_text.h"

#include <gtest/gtest.h>

#include "core/csv_table.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

using namespace std::string_literals;

// The code units are those of the Unicode Standard: U+1F600 is D83D DE00 in UTF-16.
TEST(TextDecoding, FollowsTheByteOrderMark) {
  const std::string expected = "\u00e9\U0001F600\n";
  EXPECT_EQ(plain_text("\xFF\xFE\xE9\0\x3D\xD8\0\xDE\r\0\n\0"s), expected);
  EXPECT_EQ(plain_text("\xFE\xFF\0\xE9\xD8\x3D\xDE\0\0\r"s), expected);
  EXPECT_EQ(plain_text("\xEF\xBB\xBF" + expected), expected);
  EXPECT_EQ(plain_text(expected), expected);
  EXPECT_EQ(plain_text(""), "");
  // Three bytes of UTF-8 for every two of the input.
  EXPECT_EQ(plain_text("\xFF\xFE\xAC\x20\xAC\x20\xAC\x20"), "\u20ac\u20ac\u20ac");
}

TEST(TextDecoding, KeepsALogWithColoursAndStrayBytesReadable) {
  EXPECT_EQ(plain_text("\x1B[1;32mloss\x1B[0m \xE2\x96 2\0\n"s), "loss \uFFFD 2\0\n"s);
}

TEST(TextDecoding, MarksInvalidBytesSoThatNoNumberIsCutShort) {
  const Scratch scratch;
  // Latin-1, half of a surrogate pair, and half of a code unit.
  for (const std::string& bytes : {"1\xE9"s, "\xFF\xFE\x31\0\x3D\xD8"s, "\xFF\xFE\x31\0\x36"s}) {
    write("job.yaml", bytes);
    EXPECT_EQ(read_text("job.yaml", 1_MiB), "1\uFFFD");
  }
}

TEST(TextDecoding, ReadsATableWithANoteInAnotherEncoding) {
  const CsvTable table("\xE9t\xE9\nid,note\n7,caf\xE9\n", "runs.csv", {"id"});
  EXPECT_EQ(table.rows().at(0).text("id"), "7");
  EXPECT_EQ(table.rows().at(0).text("note"), "caf\uFFFD");
}

}  // namespace
}  // namespace stepcast::test
