#include "server/daemon/settings.h"

#include <cstdlib>

#include "absl/strings/str_split.h"
#include "tests/server/fixtures.h"
#include "tests/server/requests.h"

namespace meshplan::server {
namespace {

absl::StatusOr<Settings> FromFlags(const std::string& flags) {
  return ReadSettings(absl::StrSplit(flags, ' ', absl::SkipEmpty()));
}

TEST(Settings, FlagsBeatTheEnvironmentWhichBeatsTheFile) {
  const TempFolder folder;
  const std::string file =
      folder.Write("server.toml",
                   "\xEF\xBB\xBF# caf\xE9\r\nmax-searches = 3\r\nMax_Queued=3  # a few\r\n\r\n  "
                   "max-estimates = 3\r\n"
                   "listen = \"[::1]:7\"\r\ninsecure = false\r\nexit-with-stdin = true\r\n"
                   "allow-host = [\"a\", \"b\"]\r\nlog-format = 'JSON'\r\n");
  setenv("MESHPLAN_SERVER_MAX_SEARCHES", "2", 1);
  setenv("MESHPLAN_SERVER_MAX_ESTIMATES", "2", 1);
  const auto settings = FromFlags("--max-searches 1 --config " + file);
  unsetenv("MESHPLAN_SERVER_MAX_SEARCHES");
  unsetenv("MESHPLAN_SERVER_MAX_ESTIMATES");
  ASSERT_TRUE(settings.ok()) << settings.status();
  EXPECT_EQ(settings->service.max_searches, 1);
  EXPECT_EQ(settings->service.max_estimates, 2);
  EXPECT_EQ(settings->service.max_queued, 3);
  EXPECT_EQ(settings->listen.ToString(), "[::1]:7");
  EXPECT_FALSE(settings->insecure);
  EXPECT_TRUE(settings->exit_with_stdin);
  EXPECT_THAT(settings->allowed_hosts, ElementsAre("a", "b"));
  EXPECT_EQ(settings->log_format, LogFormat::kJson);
}

TEST(Settings, AFaultyFileIsRefused) {
  const TempFolder folder;
  for (const char* text :
       {"max-serches = 3\n", "max-queued = 1\nhttp = \"localhost:1\"\nmax_queued = 2\n",
        "[tls]\ncert = \"a\"\n"}) {
    EXPECT_EQ(Blamed(FromFlags("--config " + folder.Write("bad.toml", text))), "--config") << text;
  }
}

TEST(Settings, BeyondLoopbackTakesGuardsOrAFlag) {
  const std::string tls = " --tls-cert c --tls-key k";
  EXPECT_TRUE(FromFlags("").value().listen.is_local());
  EXPECT_EQ(Blamed(FromFlags("--listen 0.0.0.0:1")), "--listen");
  EXPECT_EQ(Blamed(FromFlags("--http [::]:1")), "--http");
  EXPECT_EQ(Blamed(FromFlags("--listen 0.0.0.0:1" + tls)), "--listen");
  EXPECT_EQ(Blamed(FromFlags("--listen 0.0.0.0:1 --token-file t")), "--listen");
  EXPECT_TRUE(FromFlags("--listen 0.0.0.0:1 --token-file t" + tls).ok());
  EXPECT_TRUE(FromFlags("--listen 0.0.0.0:1 --tls-client-ca a" + tls).ok());
  EXPECT_TRUE(FromFlags("--listen 0.0.0.0:1 --insecure").ok());
}

TEST(Settings, BadValuesNameTheirFlag) {
  for (const char* flags :
       {"--listen 50051", "--listen :50051", "--listen 127.0.0.1:70000",
        "--listen unix:", "--http unix:a", "--max-searches 0", "--drain-seconds nan",
        "--log-level loud", "--allow-origin dash.example"}) {
    EXPECT_THAT(flags, testing::StartsWith(Blamed(FromFlags(flags)) + " "));
  }
  EXPECT_EQ(Blamed(FromFlags("--tls-client-ca a")), "--tls-cert");
  EXPECT_EQ(Blamed(ReadSettings({"--token-file", ""})), "--token-file");
  setenv("MESHPLAN_SERVER_TOKEN_FILE", "", 1);
  EXPECT_EQ(Blamed(FromFlags("")), "--token-file");
  unsetenv("MESHPLAN_SERVER_TOKEN_FILE");
}

TEST(Settings, HelpFitsAHundredColumns) {
  const std::string help = FromFlags("--help").value().printout;
  EXPECT_THAT(help, HasSubstr("--max-search-seconds"));
  for (const absl::string_view line : absl::StrSplit(help, '\n')) {
    EXPECT_LE(line.size(), 100U) << line;
  }
}

}  // namespace
}  // namespace meshplan::server
