#include <gmock/gmock.h>

#include <random>

#include "core/error.h"
#include "formats/gzip.h"
#include "formats/json_text.h"

namespace stepcast::test {
namespace {

using namespace std::string_literals;

TEST(GzipData, HasTheHeaderAndTrailerOfGzip) {
  // printf abc | gzip -n -1
  EXPECT_EQ(gzip("abc"),
            "\x1f\x8b\x08\0\0\0\0\0\x04\x03\x4b\x4c\x4a\x06\0\xc2\x41\x24\x35\x03\0\0\0"s);
  EXPECT_EQ(gunzip(gzip(""), 1_MiB), "");
}

TEST(GzipData, IsRefusedWhereverItIsCutOrItsChecksumIsWrong) {
  std::minstd_rand random(1);
  std::string plain(20'000, 'a');
  for (char& c : plain) c = random() % 32 == 0 ? 'b' : 'a';
  const std::string member = gzip(plain);
  const std::string packed = member + member;
  EXPECT_EQ(gunzip(packed, 1_MiB), plain + plain);
  for (std::size_t size = 2; size < packed.size(); ++size) {
    if (size == member.size()) continue;
    EXPECT_THROW(gunzip(packed.substr(0, size), 1_MiB), InputError) << size;
  }
  EXPECT_THROW(gunzip(member + "junk", 1_MiB), InputError);
  std::string damaged = member;
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_THROW(gunzip(damaged, 1_MiB), InputError);
  EXPECT_TRUE(gunzip_start(member.substr(0, member.size() / 2)).starts_with(plain.substr(0, 100)));
}

TEST(JsonText, AllowsSixtyFourLevelsAlsoInsideObjects) {
  const auto nested = [](int levels) {
    return R"({"a": )" + std::string(levels - 1, '[') + std::string(levels - 1, ']') + "}";
  };
  EXPECT_NO_THROW(parse_json(nested(64), "file"));
  EXPECT_THROW(parse_json(nested(65), "file"), InputError);
}

TEST(JsonText, QuotesOnlyBareNonFiniteNumbers) {
  EXPECT_EQ(parse_json("[NaN, /* \" */ -Infinity, // \"\n \"\\\" NaN\", Infinity]", "file"),
            nlohmann::json({"NaN", "-Infinity", "\" NaN", "Infinity"}));
}

}  // namespace
}  // namespace stepcast::test
