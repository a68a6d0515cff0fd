#pragma once

#include <fmt/format.h>

#include <coroutine>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "rookery/detail/coroutine.hpp"
#include "rookery/outcome.hpp"
#include "server/admin/member_view.hpp"

namespace rookery::admin {

using rookery::detail::Coroutine;

/// An answer that a coroutine writes. The coroutine awaits `pause_if_due` after each item of a list that may be long.
/// The member's state can change during that pause, so no iterator or pointer into the state may be used across it.
class SlicedText final : public member::WordAnswer {
 public:
  using Write = std::function<Coroutine<Done>(const MemberView&, SlicedText&)>;

  /// `write` starts with the first slice.
  SlicedText(MemberView view, Write write) : view_(std::move(view)), write_(std::move(write)) {}
  SlicedText(const SlicedText&) = delete;
  SlicedText& operator=(const SlicedText&) = delete;

  bool write_slice(std::string& text) override {
    text_ = &text;
    slice_end_ = text.size() + slice_bytes;
    items_ = 0;
    if (writing_) {
      std::exchange(paused_, {}).resume();
    } else {
      writing_.emplace(write_(view_, *this));
    }
    if (!writing_->await_ready()) return false;
    writing_->await_resume();
    return true;
  }

  template <class... Arguments>
  void line(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
    fmt::vformat_to(std::back_inserter(*text_), format, fmt::make_format_args(arguments...));
    *text_ += '\n';
  }
  void add(std::string_view text) { *text_ += text; }

  /// Counts the items that have been looked at, whether or not they added text, and pauses if the slice is full.
  auto pause_if_due(std::size_t items = 1) {
    struct Pause {
      bool await_ready() const { return text->items_ < slice_items && text->text_->size() < text->slice_end_; }
      void await_suspend(std::coroutine_handle<> handle) const { text->paused_ = handle; }
      void await_resume() const {}

      SlicedText* text;
    };
    items_ += items;
    return Pause{this};
  }

 private:
  static constexpr std::size_t slice_bytes = 32 * limits::kib;
  static constexpr std::size_t slice_items = 1'024;

  MemberView view_;
  Write write_;
  std::optional<Coroutine<Done>> writing_;
  std::coroutine_handle<> paused_;

  std::string* text_ = nullptr;  ///< Valid only during `write_slice`.
  std::size_t slice_end_ = 0;
  std::size_t items_ = 0;
};

}  // namespace rookery::admin
