#include "server/http/reader.hpp"

#include <fmt/core.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/parse.hpp>

#include "server/http/limits.hpp"
#include "server/http/response.hpp"

namespace rookery::http {

namespace beast = boost::beast::http;
using boost::beast::error_code;
using boost::beast::string_view;

class Reader::Parser final : public beast::basic_parser<true> {
 public:
  Request request;
  std::string target;
  std::size_t bytes = 0;  ///< The number of bytes consumed so far.
  bool expects_to_continue = false;

 private:
  void on_request_impl(beast::verb /*verb*/, string_view method, string_view given_target, int /*version*/,
                       error_code& /*error*/) override {
    request.method = method;
    target = given_target;
  }
  void on_field_impl(beast::field /*field*/, string_view name, string_view value, error_code& /*error*/) override {
    if (is_header_done()) return;  // Trailers are ignored.
    // HTTP treats repeated headers with the same name as one comma-separated list.
    for (auto& [earlier, list] : request.headers) {
      if (!equal_ignoring_case(earlier, name)) continue;
      list.append(", ").append(value);
      return;
    }
    request.headers.emplace_back(name, value);
    if (request.headers.size() > limits::http_headers) throw too_many_headers();
  }
  void on_header_impl(error_code& /*error*/) override {
    expects_to_continue = equal_ignoring_case(request.header("Expect"), "100-continue");
  }
  std::size_t on_body_impl(string_view part, error_code& /*error*/) override {
    request.body.append(part);
    return part.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, string_view part, error_code& error) override {
    return on_body_impl(part, error);
  }

  void on_response_impl(int /*status*/, string_view /*reason*/, int /*version*/, error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, string_view /*extensions*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

 public:
  static HttpError too_many_headers() {
    return {431, name_of(Error::request_too_large),
            fmt::format("the headers are above {} bytes, or more than {}", limits::http_header_bytes,
                        limits::http_headers)};
  }
};

Reader::Reader(std::size_t max_body_bytes) : max_body_bytes_(max_body_bytes) {}
Reader::~Reader() = default;

std::optional<Request> Reader::read(Buffer& input) {
  if (input.empty()) return std::nullopt;
  if (!parser_) {
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(limits::http_header_bytes);
    parser_->body_limit(max_body_bytes_);
  }
  while (!parser_->is_done()) {
    if (input.empty()) return std::nullopt;
    error_code error;
    const std::size_t taken = parser_->put(boost::asio::const_buffer(input.data(), input.size()), error);
    input.consume(taken);
    parser_->bytes += taken;
    // Beast does not limit the size of a chunk header or of trailers, so the unparsed input is limited here.
    const bool needs_more = error == beast::error::need_more;
    if (error == beast::error::header_limit || (needs_more && input.size() > limits::http_header_bytes))
      throw Parser::too_many_headers();
    if (needs_more) return std::nullopt;
    if (error == beast::error::body_limit) {
      throw HttpError(413, name_of(Error::request_too_large),
                      fmt::format("the body is above {} bytes, twice jute.maxbuffer", max_body_bytes_));
    }
    if (error) throw bad_request(fmt::format("this is not HTTP/1.1: {}", error.message()));
  }

  const std::unique_ptr<Parser> done = std::move(parser_);
  Request& request = done->request;
  if (!done->chunked() && !request.header("Transfer-Encoding").empty())
    throw bad_request("the only Transfer-Encoding is chunked");
  const auto url = boost::urls::parse_origin_form(done->target);
  if (!url) throw bad_request("the URL is malformed: percent-encode its path and its parameters");
  request.path = url->path();
  for (const auto& parameter : url->params()) {
    if (!parameter.key.empty()) request.parameters.emplace_back(parameter.key, parameter.value);
  }
  request.keeps_alive = done->keep_alive();
  return std::move(request);
}

bool Reader::take_expectation() { return parser_ && std::exchange(parser_->expects_to_continue, false); }
std::size_t Reader::held_bytes() const { return parser_ ? parser_->bytes : 0; }

std::size_t Reader::expected_body_bytes() const {
  return parser_ && parser_->is_header_done() ? parser_->content_length().value_or(max_body_bytes_) : 0;
}

}  // namespace rookery::http
