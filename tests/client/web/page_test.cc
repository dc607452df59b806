#include "client/web/page.h"

#include "client/web/report.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace meshplan {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(PageTest, IsTheFullPageOrSaysHowToGetIt) {
  const std::string index(PageFile("index.html"));
  const absl::Status built = CheckPageIsBuilt();
  if (built.ok()) {
    EXPECT_THAT(index, HasSubstr("app.js"));
    return;
  }
  EXPECT_THAT(index, HasSubstr("-DMESHPLAN_WEB=ON"));
  EXPECT_THAT(std::string(built.message()), HasSubstr("-DMESHPLAN_WEB=ON"));
  EXPECT_EQ(RenderReport({.searches = {"{}"}}).status(), built);
}

TEST(ReportTest, HoldsItsRepliesWithoutMarkup) {
  if (!CheckPageIsBuilt().ok()) GTEST_SKIP() << "built without the page";
  const absl::StatusOr<std::string> html = RenderReport({
      .searches = {R"({"name":"</script><b>@SCRIPT@"})", "{}"},
      .plans = {{.estimate = "{}", .exports = {{"A", "1"}, {"B", "2"}}}},
  });
  ASSERT_TRUE(html.ok()) << html.status();
  EXPECT_THAT(*html, HasSubstr(R"("searches":[{"name":"\u003c/script>\u003cb>@SCRIPT@"},{}],)"
                               R"("plans":[{"estimate":{},"exports":{"A":1,"B":2}}]})"));
  EXPECT_THAT(*html, Not(HasSubstr("_HASH@")));
}

}  // namespace
}  // namespace meshplan
