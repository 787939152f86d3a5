// These tests only compute addresses. None makes a connection.

#include "runtime/storage/s3_settings.h"

#include "runtime/storage/url.h"
#include "runtime/support/error.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace tb::runtime::storage {
namespace {

std::string urlOf(const std::string& bucket, const std::map<std::string, std::string>& variables) {
  clearenv();
  for (const auto& [name, value] : variables)
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
  return S3Settings::fromEnvironment(bucket).url;
}

TEST(S3Settings, AmazonIsTheDefault) {
  EXPECT_EQ(urlOf("b", {}), "https://b.s3.us-east-1.amazonaws.com");
  EXPECT_EQ(urlOf("b", {{"AWS_REGION", "eu-west-3"}, {"AWS_DEFAULT_REGION", "us-west-2"}}),
            "https://b.s3.eu-west-3.amazonaws.com");
  EXPECT_EQ(urlOf("b", {{"AWS_DEFAULT_REGION", "cn-north-1"}}),
            "https://b.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(urlOf("a.b", {}), "https://s3.us-east-1.amazonaws.com/a.b");
}

TEST(S3Settings, TheBucketGoesWhereTheServerWantsIt) {
  EXPECT_EQ(urlOf("b", {{"AWS_ENDPOINT_URL", "https://obs.cn-north-4.myhuaweicloud.com/"}}),
            "https://b.obs.cn-north-4.myhuaweicloud.com");
  EXPECT_EQ(urlOf("b", {{"AWS_ENDPOINT_URL_S3", " http://store.test:9000\r\n"},
                        {"AWS_ENDPOINT_URL", "http://other.test"}}),
            "http://store.test:9000/b");
  EXPECT_EQ(urlOf("b", {{"AWS_ENDPOINT_URL", "http://store.test"},
                        {"AWS_S3_ADDRESSING_STYLE", "virtual"}}),
            "http://b.store.test");
}

TEST(S3Settings, TextCannotChangeTheHost) {
  for (const char* endpoint : {"store.test", "ftp://store.test", "http://id:key@store.test"})
    EXPECT_THROW(urlOf("b", {{"AWS_ENDPOINT_URL", endpoint}}), Error) << endpoint;
  EXPECT_THROW(urlOf("b", {{"AWS_REGION", "other.test/"}}), Error);
  for (const char* url : {"s3://other.test:80/k", "s3://b?/k", "s3://b#/k", "s3://../k"})
    EXPECT_THROW(S3Url::parse(url), Error) << url;
}

TEST(Url, AnOriginIsASchemeAHostAndAPort) {
  EXPECT_EQ(originOf("https://hub.test/a?b"), originOf("https://hub.test:443"));
  for (const char* other : {"http://hub.test", "https://hub.test:444", "https://cdn.hub.test",
                            "https://hub.test@other.test"})
    EXPECT_NE(originOf(other), originOf("https://hub.test")) << other;
}

} // namespace
} // namespace tb::runtime::storage
