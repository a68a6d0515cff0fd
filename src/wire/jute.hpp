#pragma once

// Jute is ZooKeeper's encoding. Numbers are big-endian. A string or a list starts with its length, and -1 means null.
//
// A record lists its fields once, in a function `fields`, which serves for both encoding and decoding. A decoded
// string_view or List points into the bytes that it was read from.

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/buffer.hpp"
#include "rookery/types.hpp"

namespace rookery::wire {

/// Bytes that may be null, which ZooKeeper tells apart from empty. A null that is read into a string becomes empty.
using Bytes = std::optional<std::string_view>;

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

template <Number T>
T load(const char* from) {
  if constexpr (sizeof(T) == 1) {
    return static_cast<T>(static_cast<std::uint8_t>(*from));
  } else if constexpr (sizeof(T) == 4) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return static_cast<T>(be32toh(bits));
  } else {
    static_assert(sizeof(T) == 8);
    std::uint64_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return static_cast<T>(be64toh(bits));
  }
}

template <Number T>
void store(char* to, T value) {
  if constexpr (sizeof(T) == 1) {
    *to = static_cast<char>(value);
  } else if constexpr (sizeof(T) == 4) {
    const std::uint32_t bits = htobe32(static_cast<std::uint32_t>(value));
    std::memcpy(to, &bits, sizeof bits);
  } else {
    static_assert(sizeof(T) == 8);
    const std::uint64_t bits = htobe64(static_cast<std::uint64_t>(value));
    std::memcpy(to, &bits, sizeof bits);
  }
}

/// Calls `visit` with the fields of `record`. The public types have no `fields`, so their fields are listed here.
template <class Record, class Visit>
void visit_fields(Record& record, Visit&& visit) {
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Plain, Stat>) {
    visit(record.czxid, record.mzxid, record.ctime, record.mtime, record.version, record.cversion, record.aversion,
          record.ephemeral_owner, record.data_length, record.num_children, record.pzxid);
  } else if constexpr (std::is_same_v<Plain, Identity>) {
    visit(record.scheme, record.id);
  } else if constexpr (std::is_same_v<Plain, AclEntry>) {
    visit(record.permissions, record.who);
  } else {
    Plain::fields(record, visit);
  }
}

inline constexpr std::size_t stat_bytes = 68;

template <class T>
class List;

/// Reads values from untrusted bytes. After a failure every read gives an empty value, so a caller needs to check `ok`
/// only once, at the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }
  void fail() {
    ok_ = false;
    rest_ = {};
  }

  template <class T>
  T read() {
    T value{};
    take(value);
    return value;
  }

  template <class... Ts>
  void operator()(Ts&... values) {
    (take(values), ...);
  }

 private:
  template <Number T>
  void take(T& value) {
    if (rest_.size() < sizeof(T)) [[unlikely]]
      return fail();
    value = load<T>(rest_.data());
    rest_.remove_prefix(sizeof(T));
  }

  void take(Bytes& value) {
    const auto length = read<std::int32_t>();
    if (length == -1) return value.reset();
    if (length < 0 || static_cast<std::size_t>(length) > rest_.size()) [[unlikely]]
      return fail();
    value.emplace(rest_.data(), length);
    rest_.remove_prefix(length);
  }

  void take(std::string_view& value) { value = read<Bytes>().value_or(""); }
  void take(std::string& value) { value = read<std::string_view>(); }

  template <class T>
  void take(List<T>& list) {
    const std::string_view start = rest_;
    const auto count = read<std::int32_t>();
    for (std::int32_t item = 0; item < count && ok_; ++item) read<T>();
    if (count < -1) fail();
    if (ok_) list = List<T>(start.substr(0, start.size() - rest_.size()));
  }

  /// The vector grows item by item. Reserving the count that the sender claims would let a sender exhaust our memory.
  template <class T>
  void take(std::vector<T>& items) {
    const auto count = read<std::int32_t>();
    for (std::int32_t item = 0; item < count && ok_; ++item) take(items.emplace_back());
    if (count < -1) fail();
  }

  template <class Record>
  void take(Record& record) {
    visit_fields(record, *this);
  }

  std::string_view rest_;
  bool ok_ = true;
};

/// A list that is known to be well formed, and is still encoded. Its items are decoded as they are visited, without
/// allocating.
template <class T>
class List {
 public:
  class Iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    Iterator(std::string_view items, std::size_t count) : reader_(items), left_(count), item_(reader_.read<T>()) {}

    const T& operator*() const { return item_; }
    Iterator& operator++() {
      --left_;
      item_ = reader_.read<T>();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return left_ == 0; }

   private:
    Reader reader_;
    std::size_t left_;
    T item_;
  };

  List() = default;
  /// `encoded` starts with the count, as `encode` gives it for a vector.
  explicit List(std::string_view encoded) : encoded_(encoded) {}

  std::string_view encoded() const { return encoded_; }
  bool is_null() const { return count() < 0; }
  std::size_t size() const { return is_null() ? 0 : count(); }
  bool empty() const { return size() == 0; }
  Iterator begin() const { return {encoded_.substr(sizeof(std::int32_t)), size()}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::int32_t count() const { return load<std::int32_t>(encoded_.data()); }

  std::string_view encoded_{"\0\0\0\0", sizeof(std::int32_t)};
};

/// Bytes that are already encoded. They are written as they are, without a length.
struct Raw {
  std::string_view bytes;
};

namespace detail {

/// Takes values apart into numbers and runs of bytes, and passes those to `Sink`.
template <class Sink>
struct Encoder : Sink {
  template <class... Ts>
  void operator()(const Ts&... values) {
    (put(values), ...);
  }

  template <Number T>
  void put(const T& value) {
    this->number(value);
  }
  void put(const Raw& raw) { this->bytes(raw.bytes); }
  void put(const std::string_view& text) { (*this)(static_cast<std::int32_t>(text.size()), Raw{text}); }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const Bytes& bytes) { bytes ? put(*bytes) : put(std::int32_t{-1}); }
  template <class T>
  void put(const List<T>& list) {
    this->bytes(list.encoded());
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(static_cast<std::int32_t>(items.size()));
    for (const T& item : items) put(item);
  }
  template <class Record>
  void put(const Record& record) {
    visit_fields(record, *this);
  }
};

struct Measure {
  std::size_t size = 0;

  template <class T>
  void number(T /*value*/) {
    size += sizeof(T);
  }
  void bytes(std::string_view run) { size += run.size(); }
};

struct Fill {
  char* next = nullptr;

  template <class T>
  void number(T value) {
    store(next, value);
    next += sizeof(T);
  }
  void bytes(std::string_view run) {
    if (!run.empty()) std::memcpy(next, run.data(), run.size());
    next += run.size();
  }
};

}  // namespace detail

template <class... Ts>
[[gnu::flatten]] std::size_t encoded_size(const Ts&... values) {
  detail::Encoder<detail::Measure> measure;
  measure(values...);
  return measure.size;
}

/// Writes into memory that is known to be large enough, and returns the end of what it wrote.
template <class... Ts>
[[gnu::flatten]] char* fill(char* to, const Ts&... values) {
  detail::Encoder<detail::Fill> encoder{{to}};
  encoder(values...);
  return encoder.next;
}

template <class... Ts>
void write(Buffer& out, const Ts&... values) {
  fill(out.extend(encoded_size(values...)), values...);
}

template <class... Ts>
std::string encode(const Ts&... values) {
  std::string bytes(encoded_size(values...), '\0');
  fill(bytes.data(), values...);
  return bytes;
}

/// Bytes after the record are ignored, as ZooKeeper ignores them.
template <class Record>
std::optional<Record> decode(std::string_view bytes) {
  Reader reader(bytes);
  auto record = reader.read<Record>();
  if (!reader.ok()) return std::nullopt;
  return record;
}

}  // namespace rookery::wire
