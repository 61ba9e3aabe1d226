#include <gmock/gmock.h>

#include "formats/transcript.h"

namespace starsink::formats {
namespace {

using test::Lines;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class Csv : public testing::Test {
 protected:
  /// The rows, as in `a="1" b=null`, and the errors. `columns` are those of the target, if it exists.
  Lines rows(std::string_view text, const Lines& columns = {}) {
    test::Transcript seen;
    seen.columns = columns;
    Lines found;
    notices.clear();
    for (const std::string& line : seen.read({.format = "csv", .table = "d.t", .settings = settings}, text).lines) {
      if (line.starts_with("notice")) notices.push_back(line);
      if (line.starts_with("error")) found.push_back(line);
      if (line.starts_with("upsert d.t ")) found.push_back(line.substr(std::string_view("upsert d.t ").size()));
    }
    return found;
  }

  config::FormatSettings settings;
  Lines notices;
};

TEST_F(Csv, FilesAsPeopleSaveThemGiveTheSameRows) {
  for (const auto* text :
       {"id,name\n1,\"a,;b\"\n2,\n", "id;name\r\n1;\"a,;b\"\r\n2;\r\n  \r\n", "id\tname\n1\ta,;b\n\n2\t\\N",
        "sep=|\nid|name\n1|a,;b\n2|\n", "Sales\n\nid,name\n1,\"a,;b\"\n2,\n", "Sales,\n,\nid,name\n1,\"a,;b\"\n2,\n",
        "# made by, say, a tool\nid,name\n1,\"a,;b\"\n2,\n", "\"id\",\"name\"\n\"1\",\"a,;b\"\n\"2\",\"\"\n",
        "id, name\n1, \"a,;b\"\n2, \n", "id ,name ,\n1,\"a,;b\",\n2,,\n", "id,name\n1,\"a,;b\"\nid,name\n2,\n",
        "Sales,\nFirst quarter,\nid,name\n1,\"a,;b\"\n2,\n", "Exported:,today\nid,name\n1,\"a,;b\"\n2,\n",
        "Sales; first quarter\n\nid,name\n1,\"a,;b\"\n2,\n"}) {
    for (const Lines& columns : {Lines{}, Lines{"id", "name", "other"}}) {
      EXPECT_THAT(rows(text, columns), ElementsAre(R"(id="1" name="a,;b")", R"(id="2" name=null)"))
          << text << " with " << columns.size() << " known columns";
    }
  }
}

TEST_F(Csv, FindsTheHeaderByTheTargetsColumns) {
  EXPECT_THAT(rows("Exported by,me\nid,7\n\n ID ,First Name,new\n1,\"x\n\"\"y\"\"\",\"\"\n", {"id", "first_name"}),
              ElementsAre(R"(id="1" first_name="x\n\"y\"" new="")"));
  EXPECT_THAT(rows("Title\nid\n1\n", {"id"}), ElementsAre(R"(id="1")"));
  EXPECT_THAT(rows("1,a\n", {"id", "name"}), ElementsAre(HasSubstr("source.csv.header")));
  EXPECT_THAT(rows("1,a\nid,name\n", {"id", "name"}).at(0), AllOf(StartsWith("error 78"), HasSubstr("may be data")));
}

TEST_F(Csv, TheFirstRowIsTheHeaderUnlessItIsPlainlyATitle) {
  EXPECT_THAT(rows("country,2023,2024\nChad,low,high\n"), ElementsAre(R"(country="Chad" 2023="low" 2024="high")"));
  EXPECT_THAT(rows("size,10,20\nS,a,b\n"), ElementsAre(R"(size="S" 10="a" 20="b")"));
  EXPECT_THAT(rows("0,1\na,b\n"), ElementsAre(R"(0="a" 1="b")"));
  EXPECT_THAT(rows("# of items,name\nfew,x\n"), ElementsAre(R"(# of items="few" name="x")"));
  EXPECT_THAT(rows("a,b\n\nx,y\n"), ElementsAre(R"(a="x" b="y")"));
  EXPECT_THAT(rows("a,b\nw,x,y,z\n1,2\n"), ElementsAre(HasSubstr("has 4 fields"), R"(a="1" b="2")"));
  EXPECT_THAT(rows("id\n1\n2\n"), ElementsAre(R"(id="1")", R"(id="2")"));
  EXPECT_THAT(rows("id,name\n"), IsEmpty());
  EXPECT_THAT(rows("```csv\n"), ElementsAre(HasSubstr("code fence")));
}

TEST_F(Csv, AFirstRowThatMayBeDataStopsAndHasAWayOut) {
  EXPECT_THAT(rows("7,a\n8,b\n").at(0), AllOf(StartsWith("error 78"), HasSubstr("put each name in quotes")));
  EXPECT_THAT(rows("\"7\",\"a\"\n8,b\n"), ElementsAre(R"(7="8" a="b")"));

  EXPECT_THAT(rows("tags\nred;blue\n").at(0), AllOf(StartsWith("error 78"), HasSubstr("source.csv.delimiter")));
  settings.csv_delimiter = ',';
  EXPECT_THAT(rows("tags\nred;blue\n"), ElementsAre(R"(tags="red;blue")"));
  settings.csv_delimiter = ';';
  EXPECT_THAT(rows("tags\nred;blue\n1;2\n"), ElementsAre(R"(red="1" blue="2")"));
}

TEST_F(Csv, KeepsRowsOfNulls) {
  EXPECT_THAT(rows("a,b\n,\n1,x\n,\n"), ElementsAre("a=null b=null", R"(a="1" b="x")", "a=null b=null"));
  EXPECT_THAT(rows("a\n\nx\n\n\" \"\n\n"), ElementsAre("a=null", R"(a="x")", "a=null", R"(a=" ")"));
  EXPECT_THAT(rows("a\r\r\nx\r\r\ny\r\r\n"), ElementsAre(R"(a="x")", R"(a="y")"));
}

TEST_F(Csv, ARowLikeTheHeaderIsSkippedOnlyIfItCannotBeData) {
  EXPECT_THAT(rows("a,b\na,b\n1,x\n"), ElementsAre(R"(a="1" b="x")"));
  EXPECT_THAT(rows("a,b\nx,y\nA,B\n"), ElementsAre(R"(a="x" b="y")", R"(a="A" b="B")"));
  EXPECT_THAT(rows("a,b\nx,y\na,b\n"), ElementsAre(R"(a="x" b="y")", HasSubstr("source.csv.repeated-header")));
  settings.csv_repeated_header = config::SkipOrKeep::kKeep;
  EXPECT_THAT(rows("a,b\na,b\n"), ElementsAre(R"(a="a" b="b")"));
  settings.csv_repeated_header = config::SkipOrKeep::kSkip;
  EXPECT_THAT(rows("a,b\nx,y\na,b\n"), ElementsAre(R"(a="x" b="y")"));
}

TEST_F(Csv, ARowOfTotalsIsSkippedOnlyIfItCannotBeData) {
  EXPECT_THAT(rows("a,b\n1,5\nTotal:,5\n"), ElementsAre(R"(a="1" b="5")"));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("totals")));
  EXPECT_THAT(rows("a,b,c\n1,2026-01-31,5\n,SUM,5\n"), ElementsAre(R"(a="1" b="2026-01-31" c="5")"));
  EXPECT_THAT(rows("a,b\nTotal,5\nShell,6\n"), ElementsAre(R"(a="Total" b="5")", R"(a="Shell" b="6")"));
  EXPECT_THAT(rows("a,b\n1,x\nTotal,y\n"), ElementsAre(R"(a="1" b="x")", R"(a="Total" b="y")"));
}

TEST_F(Csv, ARowWithTheLabelOfTotalsIsDataUnlessItAddsUp) {
  EXPECT_EQ(rows("code,qty\n1101,5\nSUM,77\n2330,6\n").size(), 3U);
  EXPECT_EQ(rows("age,people\nTOTAL,11\n0-17,5\n18-64,6\n").size(), 3U);
  EXPECT_EQ(rows("code\n1\nsum\n").size(), 2U);
  EXPECT_EQ(rows("code,qty\n1,0\nSUM,0\n").size(), 2U);
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_EQ(rows("a;b\n1;1.000,50\n2;2,25\nSubtotal;1.002,75\n3;40\nSubtotal;40\nTotal;1.042,76\n").size(), 3U);
}

TEST_F(Csv, AKafkaRecordMayEndInALineBreak) {
  const auto decoder = make_decoder({.format = "csv", .table = "d.t"});
  test::Transcript seen;
  for (const auto* text : {"a,b\n", "1,x\r\n"}) decoder->decode({.text = text, .topic = "t"}, seen);
  EXPECT_THAT(seen.lines, testing::Contains(R"(upsert d.t a="1" b="x")"));
  EXPECT_THAT([&] { decoder->decode({.text = "2,y\n3,z\n", .topic = "t"}, seen); },
              testing::ThrowsMessage<Error>(HasSubstr("several lines")));
}

TEST_F(Csv, NoTextLosesASpaceUnasked) {
  EXPECT_THAT(rows("a,b\n1,  x\n"), ElementsAre(R"(a="1" b="  x")"));
  EXPECT_THAT(rows("a, b\n1, 2.5\n1,  x\n"), ElementsAre(R"(a="1" b="2.5")", HasSubstr("source.csv.padding")));
  settings.csv_padding = config::SkipOrKeep::kKeep;
  EXPECT_THAT(rows("a, b\n1,  x\n"), ElementsAre(R"(a="1" b="  x")"));
  settings.csv_padding = config::SkipOrKeep::kSkip;
  EXPECT_THAT(rows("a, b\n1, x\n"), ElementsAre(R"(a="1" b="x")"));
}

TEST_F(Csv, AQuoteOpensAFieldOnlyAfterTheFilesOwnDelimiter) {
  EXPECT_THAT(rows("id,v\n1,size|\"5\n2,a;\"b\n3,\"c\nd\"\n"),
              ElementsAre(R"(id="1" v="size|\"5")", R"(id="2" v="a;\"b")", R"(id="3" v="c\nd")"));
  EXPECT_THAT(rows("v\nsize|\"5\nb\n", {"v"}), ElementsAre(R"(v="size|\"5")", R"(v="b")"));
  EXPECT_THAT(rows("sep=^\nid^v\n1^\"two\nlines\"\n"), ElementsAre(R"(id="1" v="two\nlines")"));
  settings.csv_header = false;
  EXPECT_THAT(rows("1,size|\"5\n2,b\n", {"id", "v"}), ElementsAre(R"(id="1" v="size|\"5")", R"(id="2" v="b")"));
  settings.csv_delimiter = '^';
  EXPECT_THAT(rows("1^\"two\nlines\"\n2^a,\"b\n", {"id", "v"}),
              ElementsAre(R"(id="1" v="two\nlines")", R"(id="2" v="a,\"b")"));
}

TEST_F(Csv, QuotedTextIsNeverTheNullMarker) {
  EXPECT_THAT(rows("\"a\",\"b\"\n\"\\N\",\"\"\n"), ElementsAre(R"(a="\\N" b=null)"));
  EXPECT_THAT(rows("\"a\",\"b\"\n\"x\",\"\"\n\"y\",\\N\n"), ElementsAre(R"(a="x" b="")", R"(a="y" b=null)"));
  settings.csv_null = "NA";
  EXPECT_THAT(rows("a,b\nNA,\"NA\"\n"), ElementsAre(R"(a=null b="NA")"));
}

TEST_F(Csv, ReadsTheExportsOfMysql) {
  settings.csv_header = false;
  settings.csv_escape = '\\';
  EXPECT_THAT(
      rows("\"1\",\"C:\\\\data\"\n\"2\",\"5\\\" nail\\\n\\0\"\n\"3\",\"\"\n\"4\",\\N\n", {"id", "v"}),
      ElementsAre(R"(id="1" v="C:\\data")", R"(id="2" v="5\" nail\n\u0000")", R"(id="3" v="")", R"(id="4" v=null)"));
  settings.csv_quote.reset();
  EXPECT_THAT(rows("1\t\"a\\\tb\\\nc\rd\r\n2\t\\\\N\n3\t\n4\t\\N\nx\n", {"id", "v"}),
              ElementsAre(R"(id="1" v="\"a\tb\nc\rd")", R"(id="2" v="\\N")", R"(id="3" v="")", R"(id="4" v=null)",
                          StartsWith("error 65 at 6")));
}

TEST_F(Csv, StoresUnknownEscapesAndQuotesAsWrittenAndNamesTheSettings) {
  EXPECT_THAT(rows("id,v\n1,C:\\\\data\n"), ElementsAre(R"(id="1" v="C:\\\\data")"));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("source.csv.escape")));
  EXPECT_THAT(rows("id,v\n1,'a'\n2,'b,c'\n"), ElementsAre(R"(id="1" v="'a'")", HasSubstr("source.csv.quote")));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("source.csv.quote")));
  settings.csv_quote = '\'';
  EXPECT_THAT(rows("id,v\n1,'it''s'\n2,'b,\nc'\n3,\\N\n"),
              ElementsAre(R"(id="1" v="it's")", R"(id="2" v="b,\nc")", R"(id="3" v=null)"));
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Csv, ARaggedOrMisquotedRowIsBadAlone) {
  EXPECT_THAT(rows("a,b\nx,y,z\n1\n\"1\"2,3\n1,\xE9\n4,5\n"),
              ElementsAre(HasSubstr("at 2: the row has 3 fields"),
                          AllOf(HasSubstr("at 3: the row has 1 fields"), HasSubstr("source.csv.short-rows")),
                          HasSubstr("at 4: a quote"), HasSubstr("at 5: the row is not UTF-8"), R"(a="4" b="5")"));
  EXPECT_THAT(rows("a,b\n1,\xE9\n4,5\n"), ElementsAre(HasSubstr("at 2: the row is not UTF-8"), R"(a="4" b="5")"));
  settings.csv_short_rows = config::ShortRows::kNull;
  EXPECT_THAT(rows("a,b\n1\n"), ElementsAre(R"(a="1" b=null)"));
}

}  // namespace
}  // namespace starsink::formats
