#include "core/seal.h"

#include <gmock/gmock.h>

#include "support/scratch.h"

namespace stepcast::test {
namespace {

// cbf43926 is CRC-32's published check value, for "123456789".
TEST(FirstLineChecksum, CoversTheLaterLinesOrAllTheText) {
  EXPECT_EQ(with_checksum("# A.\n123456789", ChecksumOf::later_lines),
            "# A. Checksum cbf43926.\n123456789");
  EXPECT_EQ(with_checksum("123456789", ChecksumOf::whole_text), "123456789 Checksum cbf43926.");
  for (const ChecksumOf covered : {ChecksumOf::later_lines, ChecksumOf::whole_text}) {
    const std::string text = with_checksum("# A.\ntp: 2\n", covered);
    EXPECT_EQ(first_line_checksum(text), Checksum::matches);
    EXPECT_EQ(first_line_checksum(text + "pp: 2\n"), Checksum::differs);
    EXPECT_EQ(first_line_checksum("\n" + text), Checksum::absent);
  }
}

TEST(ReplaceableFile, IsOnlyOneThatStepcastWroteAndNobodyEdited) {
  const Scratch scratch;
  EXPECT_FALSE(check_replaceable("file", "# A."));
  write("file", with_checksum("# A.\ntp: 2\n", ChecksumOf::later_lines));
  EXPECT_TRUE(check_replaceable("file", "# A."));
  EXPECT_THROW(check_replaceable("file", "# B."), InputError);
  write("file", read("file") + "pp: 2\n");
  EXPECT_THROW(check_replaceable("file", "# A."), InputError);

  write("file", "a,b\n\"1,\r\",2\n");
  EXPECT_TRUE(check_replaceable("file", "a,", "replay", "a,b,c"));
  for (const char* edited : {"a,b\r\n1,2\r\n", "a,own\n1,2\n", "a,b\n1,2,3\n", "a,b\n1,2"}) {
    write("file", edited);
    EXPECT_THROW(check_replaceable("file", "a,", "replay", "a,b,c"), InputError) << edited;
  }
}

}  // namespace
}  // namespace stepcast::test
