#include "core/csv_table.h"

#include <gmock/gmock.h>

#include "core/text.h"

namespace stepcast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

CsvTable table_of(const std::string& text) { return {text, "t.csv", {"time_us"}}; }

std::string utf16(const std::string& text) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : text) bytes.append({letter, '\0'});
  return bytes;
}

TEST(CsvTable, ReadsTheSameHoweverItWasSaved) {
  for (const std::string& text : {
           std::string("name,ranks,time_us\na b,1024,2.5\n"),
           std::string("\xEF\xBB\xBFName , RANKS,Time US\r\n\r\n\"a b\", 1024 ,2.5,,\r\n,,\r\n"),
           std::string("sep=;\nMy timings;;\n\nname;ranks;time-us\na b;1.024;2,5"),
           std::string("name,ranks,time_us\n# a remark\na b,\"1,024\",2.5\nname,ranks,time_us\n"),
           std::string("name|ranks|time_us\na b|1.024e3|25e-1\n"),
           std::string("name;ranks;time_us\na b;1\u202f024;2,5\n"),
           utf16("name\tranks\ttime_us\r\na b\t1024\t2,5\r\n"),
       }) {
    const CsvTable table = table_of(text);
    ASSERT_EQ(table.rows().size(), 1) << text;
    const CsvTable::Row row = table.rows().front();
    EXPECT_EQ(row.text("name"), "a b") << text;
    EXPECT_EQ(row.count("ranks"), 1024) << text;
    EXPECT_EQ(row.number("time_us"), 2.5) << text;
  }
}

TEST(CsvTable, QuantitiesShowTheDecimalMarkWhereNoPlainNumberDoes) {
  const CsvTable table = table_of("rate;split;time_us\n12,5 GB/s;9, 7;1.024\n");
  EXPECT_EQ(table.rows().front().value("rate"), "12.5 GB/s");
  EXPECT_EQ(table.rows().front().number("time_us"), 1024);
  EXPECT_EQ(table_of("a;time_us\nx;1.024.000").rows().front().number("time_us"), 1'024'000);
  EXPECT_EQ(table_of("a;time_us\n0.5;1.024").rows().front().number("time_us"), 1.024);
}

TEST(CsvTable, ReadsBackTheTextThatWeWrite) {
  for (const std::string name : {"=1+1", "say \"a,b\"", "two\nlines", "-3", "it's"}) {
    const CsvTable table = table_of("name,time_us\n" + csv_text(name) + ",1\nlast,2\n");
    EXPECT_EQ(table.rows().front().text("name"), name);
    EXPECT_EQ(table.rows().back().where().line, name == "two\nlines" ? 4 : 3);
  }
}

TEST(CsvTable, NamesThePlaceAndCauseOfWhatItCannotRead) {
  const auto fails = [](const std::string& text, const std::string& message) {
    EXPECT_THAT([&] { return table_of(text).rows().at(0).positive("time_us"); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  };
  fails("a,b\n1,2\n", "t.csv: no line near its start is a header with the column time_us");
  fails("time_us,Time us\n1,2\n", "t.csv:1: two columns are called time_us");
  fails("time_us\n\"1\n", "t.csv:2: a quote opens here");
  fails("a,time_us\n1,2,5\n", "t.csv:2: the row has 3 cells, but the header has 2");
  fails("a,time_us\n1,fast\n", "t.csv:2: time_us is 'fast', which is not a number");
  fails("a,time_us\n1\n", "t.csv:2: time_us is empty");
  fails("a,time_us\n1,0\n", "must be above 0");
  fails("a;time_us\nx;2.000\n", "t.csv:2: time_us is '2.000', whose point could mark thousands");
  fails("time_us,a\n#DIV/0!,1\n2,1\n", "t.csv:2: time_us is '#DIV/0!'");
  fails("a\ttime_us\nx\t1,024\n", "could mark thousands or decimals");
}

}  // namespace
}  // namespace stepcast
