#include "harness/reports/secrets.h"

#include <gmock/gmock.h>

#include <sstream>

#include "harness/reports/masking.h"

namespace oipcheck::harness {
namespace {

std::string masked(std::string text, const char* header = "Authorization",
                   const char* value = "Bearer ab/cd+ef0123") {
  Secrets secrets;
  secrets.add_header(header, value);
  secrets.mask(text);
  return text;
}

TEST(Secrets, AreMaskedInEverySpelling) {
  for (const char* spelling : {"ab/cd+ef0123", R"(ab\/cd\u002Bef0123)", R"(ab\\/cd\\u002bef0123)",
                               "ab%2Fcd%2Bef0123", "ab&#47;cd&#x2b;ef0123", R"(ab\057cd\x2bef0123)",
                               "61622f63642b656630313233", "2f 63 64 2b 65 66 30 31", "d+ef0123"})
    EXPECT_EQ(masked(fmt::format("<{}>", spelling)), "<***>") << spelling;
}

TEST(Secrets, LeaveOtherTextAlone) {
  EXPECT_EQ(masked(R"(ab/cd, 100%, \u00, &#; and \)"), R"(ab/cd, 100%, \u00, &#; and \)");
  EXPECT_EQ(masked("team blue", "X-Team", "blue"), "team blue");
  EXPECT_EQ(masked("key blue", "X-Key", "blue"), "key ***");
}

TEST(Secrets, AreNotSeenInAnAddress) {
  Secrets secrets;
  secrets.add_arguments(std::vector<std::string>{"--rest", "auth-gateway:8000/base", "--key", "client.key",
                                                 "--fault", "reset@3"});
  EXPECT_TRUE(secrets.empty());
}

TEST(MaskedStream, MasksASecretThatIsWrittenInPieces) {
  Secrets secrets;
  secrets.add("0123456789");
  std::ostringstream text;
  {
    const MaskedStream masking(text, secrets, &Secrets::mask);
    text << "got 01234" << 56789 << "\nend";
  }
  EXPECT_EQ(text.str(), "got ***\nend");
}

}  // namespace
}  // namespace oipcheck::harness
