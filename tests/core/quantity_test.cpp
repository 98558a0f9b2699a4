#include "core/quantity.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "support/printers.h"

namespace stepcast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Parse>
void expect_refusal(Parse parse, const char* text, const char* cause) {
  EXPECT_THAT([&] { parse(text); }, ThrowsMessage<InputError>(HasSubstr(cause))) << text;
}

TEST(Units, OneGigabyteOver400GigabitsTakes20Milliseconds) {
  EXPECT_EQ(parse_bytes("1 GB") / parse_bandwidth("400 Gb/s"), 20_ms);
  EXPECT_EQ(1000_MB / 400_Gbps, 20_ms);
}

TEST(Units, OverflowIsAnError) {
  const Bytes half(INT64_MAX / 2 + 1);
  EXPECT_THROW((void)(half + half), InputError);
  EXPECT_THROW((void)(half * 2), InputError);
  EXPECT_THROW((void)(half / Bandwidth{1}), InputError);
  EXPECT_THROW((void)(Bytes() / Bandwidth{0}), InputError);
}

TEST(Quantity, ReadsTheSpellingsThatPeopleUse) {
  for (const char* text : {"50 GB/s", "50GB/s", "50 GBps", "400 Gb/s", "400Gbps", "400 gbps",
                           "400 Gbit/s", "0.05 TB/s", "5e10 B/s", "400\u00a0Gb/s"}) {
    EXPECT_DOUBLE_EQ(parse_bandwidth(text).per_second, 5e10) << text;
  }
  for (const char* text : {"5 us", "5us", "5 µs", "5 μs", "0.005 ms", "5000 ns", "5e-6 s"}) {
    EXPECT_EQ(parse_duration(text), 5_us) << text;
  }
  for (const char* text : {"989 TFLOP/s", "989 TFLOPS", "989TFlops", "0.989 PFLOP/s"}) {
    EXPECT_DOUBLE_EQ(parse_flop_rate(text).per_second, 989e12) << text;
  }
  EXPECT_EQ(parse_bytes("80 GiB"), Bytes(85'899'345'920));
  EXPECT_EQ(parse_bytes("80 GB"), Bytes(80'000'000'000));
  EXPECT_EQ(parse_count("15T"), 15'000'000'000'000);
  EXPECT_EQ(parse_count("1.1B"), 1'100'000'000);
  EXPECT_EQ(parse_count("1e3"), 1000);
  EXPECT_EQ(parse_count("16_384"), 16384);
  EXPECT_EQ(parse_count("8.0"), 8);
  EXPECT_EQ(parse_count("010"), 10);
}

TEST(Quantity, ReadsMoneyAndPowerAsBuyersTypeThem) {
  for (const char* text : {"150M", "150m", "150 million", "150 mn", "0.15bn", "150000 thousand"})
    EXPECT_EQ(parse_count(text), 150'000'000) << text;
  for (const char* text : {"20 MW", "20mW", "20mw", "20000 kW"})
    EXPECT_EQ(parse_power(text), 20e6) << text;
  expect_refusal(parse_count, "500k", "Write 500000 or 512000.");
  expect_refusal(parse_count, "42,000", "write 42000.");
  expect_refusal(parse_count, "1,500,000", "write 1500000.");
  expect_refusal(parse_number, "2,50", "write 2.50.");
  expect_refusal(parse_power, "1,200 kW", "Write 1200 kW or 1.200 kW.");
  for (const char* text : {"$150M", "€2M", "150M USD"})
    expect_refusal(parse_count, text, "currency");
}

TEST(Quantity, RefusesWhatCouldBeMisread) {
  expect_refusal(parse_bandwidth, "400", "has no unit");
  expect_refusal(parse_bandwidth, "400 GB", "unit 'GB' is unknown");
  expect_refusal(parse_bandwidth, "400 gb/s", "bits or bytes");
  expect_refusal(parse_bytes, "80 Gb", "unit 'Gb' is unknown");
  expect_refusal(parse_bytes, "1e30 GB", "too large");
  expect_refusal(parse_duration, "5", "has no unit");
  expect_refusal(parse_count, "8k", "8000 or 8192");
  expect_refusal(parse_count, "1,024", "comma");
  expect_refusal(parse_count, "2.5", "not a whole number");
  expect_refusal(parse_count, "4 8", "not a whole number");
  expect_refusal(parse_count, "0x10", "not a whole number");
  expect_refusal(parse_number, "nan", "not a number");
  expect_refusal(parse_number, "inf", "not a number");
}

TEST(Quantity, PrintsInAFittingUnit) {
  EXPECT_EQ(pretty(12345_ms + 600_us), "12.35 s");
  EXPECT_EQ(pretty(850_us), "850.0 us");
  EXPECT_EQ(pretty(999'999_us), "1.000 s");
  EXPECT_EQ(pretty(1536_MiB), "1.50 GiB");
  EXPECT_EQ(with_commas(1'234'567), "1,234,567");
  EXPECT_EQ(with_commas(-100), "-100");
}

}  // namespace
}  // namespace stepcast
