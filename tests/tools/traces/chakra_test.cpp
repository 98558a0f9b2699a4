#include <gmock/gmock.h>

#include "formats/gzip.h"
#include "formats/json_text.h"
#include "support/property.h"
#include "support/scratch.h"
#include "support/traces.h"
#include "tools/traces/chakra/recording.h"
#include "tools/traces/chakra/trace_file.h"

namespace stepcast::test {
namespace {

using namespace chakra;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// Protobuf's wire format by hand, for values and lengths under 128.
std::string varint(int field, int value) {
  return {static_cast<char>(field << 3), static_cast<char>(value)};
}
std::string record(const std::string& bytes) { return static_cast<char>(bytes.size()) + bytes; }
std::string text(int field, const std::string& bytes) {
  return static_cast<char>(field << 3 | 2) + record(bytes);
}
std::string attribute(const std::string& name, const std::string& value) {
  return text(10, text(1, name) + value);
}
/// Fields 27 and 29, whose keys take two bytes.
const std::string bool_false = "\xd8\x01\x00"s;
std::string string_value(const std::string& value) { return "\xea\x01" + record(value); }

Trace read_bytes(const std::string& bytes) {
  write("trace", bytes);
  return TraceReader().read("trace");
}

std::string written(const Nodes& nodes, Schema schema, bool gzipped = false) {
  const Trace trace{nodes};
  return TraceWriter(trace, schema).file(3, gzipped);
}

TEST(Chakra, ReadsV4WithEitherGroupAttributeAndAnyIntegerType) {
  const Scratch scratch;
  // Type 7 is a collective, and comm_type 7 a reduce-scatter.
  const std::string call = varint(1, 5) + text(2, "rs") + varint(3, 7) + text(5, "\x02\x03") +
                           attribute("comm_type", varint(11, 7)) +
                           attribute("comm_size", varint(13, 96));
  const Trace trace =
      read_bytes(record("") + record(call + attribute("pg_name", string_value("12"))) +
                 record(call + attribute("comm_group", varint(7, 4))));
  ASSERT_EQ(trace.nodes.size(), 2);
  EXPECT_EQ(trace.nodes[0].id, 5);
  EXPECT_EQ(trace.nodes[0].work.comm_type, CommType::reduce_scatter);
  EXPECT_EQ(trace.nodes[0].work.comm_size, 96);
  EXPECT_THAT(trace.nodes[0].data_deps, ElementsAre(2, 3));
  EXPECT_EQ(trace.nodes[0].group, 12);
  EXPECT_EQ(trace.nodes[1].group, 4);
}

TEST(Chakra, ReadsV1WhoseEnumsAreNumberedOtherwise) {
  const Scratch scratch;
  // Here type 6 is a collective, and comm_type 2 an all-to-all. comm_size is field 18.
  const Trace trace = read_bytes(record(varint(1, 5) + text(2, "a") + varint(3, 6) + varint(4, 2) +
                                        varint(13, 2) + varint(15, 9) + "\x90\x01\x60"));
  ASSERT_EQ(trace.nodes.size(), 1);
  EXPECT_EQ(trace.nodes[0].work.kind, NodeKind::collective);
  EXPECT_EQ(trace.nodes[0].work.comm_type, CommType::all_to_all);
  EXPECT_EQ(trace.nodes[0].work.comm_size, 96);
  EXPECT_EQ(trace.nodes[0].group, 9);
  EXPECT_THAT(trace.nodes[0].data_deps, ElementsAre(2));
}

TEST(Chakra, WritesEachAttributeInTheOneTypeThatOlderReadersTake) {
  Node kernel = compute(1, 0);
  kernel.work.num_ops = 100;
  kernel.work.tensor_size = 50;
  const std::string bytes =
      written({kernel, collective(2, CommType::all_gather, 64, 6), send(3, 1, 32)}, Schema::v4);
  // int32 is field 7, int64 field 9 and uint64 field 13.
  for (const std::string& expected :
       {attribute("is_cpu_op", bool_false), attribute("num_ops", varint(9, 100)),
        attribute("tensor_size", varint(13, 50)), attribute("comm_type", varint(9, 2)),
        attribute("comm_size", varint(9, 64)), attribute("pg_name", string_value("6")),
        attribute("comm_src", varint(7, 3)), attribute("comm_dst", varint(7, 1)),
        attribute("comm_tag", varint(7, 0))})
    EXPECT_THAT(bytes, HasSubstr(expected));
}

TEST(Chakra, ARecordedKernelWaitsForTheCallWhoseStorageItUses) {
  const Scratch scratch;
  // Type 4 is compute. Field 8 is the inputs.
  const auto node = [](int id, const std::string& kind, const std::string& tensors) {
    return record(varint(1, id) + kind + text(8, text(1, tensors)));
  };
  const std::string kernel = varint(3, 4);
  const std::string call =
      varint(3, 7) + attribute("comm_type", varint(9, 0)) + attribute("comm_size", varint(9, 8));
  const Trace trace =
      read_bytes(record(text(2, text(1, "pid"))) + node(0, call, "[[1, 70, 0, 2, 4, 'cuda:0']]") +
                 node(1, kernel, "[[2, 71, 0, 2, 4, 'cuda:0'], [1, 70, 0, 2, 4, 1]]") +
                 node(2, kernel, "[[[3, 70, 1, 1, 4, 'cuda:0']], True]") +
                 node(3, call, "[[2, 71, 0, 2, 4, 'cuda:0']]"));
  World world{.ranks = 2, .dimensions = {2}};
  EXPECT_THAT(link_nodes(trace, 0, world).parents,
              ElementsAre(ElementsAre(), ElementsAre(), ElementsAre(0, 1), ElementsAre(0, 2)));
}

TEST(Chakra, WritesJsonForANameThatIsNotUtf8) {
  Node kernel = compute(1, 0);
  kernel.name = "caf\xe9.";
  EXPECT_THAT(written({kernel}, Schema::json), HasSubstr("caf\ufffd."));
}

Nodes draw_nodes() {
  Nodes nodes;
  const auto size = [] { return std::int64_t{draw(0, 999)} << draw(0, 40); };
  for (int id = 1, count = draw(1, 12); id <= count; ++id) {
    Node kernel = compute(id, 0);
    kernel.work.num_ops = size();
    kernel.work.tensor_size = size();
    const auto type = draw_from<CommType>({CommType::all_reduce, CommType::all_gather,
                                           CommType::all_to_all, CommType::reduce_scatter});
    Node& node = nodes.emplace_back(
        draw_from<Node>({kernel, collective(id, type, size(), draw(0, 300)),
                         send(id, draw(0, 300), size()), receive(id, draw(0, 300), size())}));
    if (node.peer) node.tag = draw(0, 999'999);
    node.name += std::string(draw(0, 150), '"');
    for (int parents = draw(0, 3); parents > 0; --parents) node.data_deps.push_back(draw(1, count));
  }
  return nodes;
}

Schema draw_schema() { return draw_from<Schema>({Schema::v4, Schema::v1, Schema::json}); }

TEST(ChakraProperty, EverySchemaGivesBackWhatWasWritten) {
  const Scratch scratch;
  TraceReader reader;  // Shared, because it keeps the records of the file before.
  const auto fields = [](const Node& node) {
    return std::tie(node.id, node.name, node.work, node.data_deps, node.group, node.peer, node.tag);
  };
  for_all([&] {
    Nodes nodes = draw_nodes();
    const Schema schema = draw_schema();
    for (const char* name : {"first", "second"}) {
      nodes[draw(0, length(nodes) - 1)].name = name;
      write(name, written(nodes, schema, draw_flag()));
      RC_ASSERT(std::ranges::equal(reader.read(name).nodes, nodes, {}, fields, fields));
    }
  });
}

TEST(ChakraProperty, AFileThatIsCutShortIsRefusedOrHoldsFewerNodes) {
  const Scratch scratch;
  for_all([] {
    const Nodes nodes = draw_nodes();
    const std::string bytes = written(nodes, draw_schema(), draw_flag());
    try {
      // JSON's last byte is a line's end.
      const Trace trace = read_bytes(bytes.substr(0, draw(0, length(bytes) - 2)));
      RC_ASSERT(trace.nodes.size() < nodes.size());
    } catch (const InputError& error) {
      RC_ASSERT(std::string(error.what()).starts_with("trace:"));
    }
  });
}

TEST(JsonDepth, CountsOnlyBracketsOutsideStrings) {
  const std::string open(64, '[');
  EXPECT_NO_THROW(check_json_depth(open + R"("[\"[", 1], [])"));
  EXPECT_THROW(check_json_depth(open + R"("]\\", {)"), InputError);
}

TEST(Gzip, ReadsWhatGzipWritesAndStopsAtTheLimit) {
  // printf abc | gzip -n
  const std::string abc =
      "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x4c\x4a\x06\0\xc2\x41\x24\x35\x03\0\0\0"s;
  EXPECT_EQ(gunzip(abc + abc, 1_MiB), "abcabc");
  EXPECT_THROW(gunzip(abc.substr(0, 20), 1_MiB), InputError);
  EXPECT_THROW(gunzip(gzip(std::string(2 << 20, 'a')), 1_MiB), InputError);
}

}  // namespace
}  // namespace stepcast::test
