// TVM's wheel holds the runtime's source, but not the few helpers that it includes. This file supplies them.
// Streams are little-endian, and a string or a list has its length in front, in 64 bits.
#pragma once

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/endian.h>
#include <tvm/ffi/extra/base64.h>
#include <tvm/ffi/string.h>

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>
#include <vector>

// Only ever asked for half precision to single.
template <typename Half, typename, int, typename Single, typename, int>
Single __extendXfYf2__(Half bits) {
  return std::bit_cast<_Float16>(bits);
}

namespace tvm::support {

template <typename T, typename = void>
struct Serializer;

class Stream {
 public:
  virtual ~Stream() = default;
  virtual size_t Read(void* data, size_t size) = 0;
  virtual size_t Write(const void* data, size_t size) = 0;

  template <typename T>
  bool Read(T* value) {
    return Serializer<T>::Read(this, value);
  }
  template <typename T>
  void Write(const T& value) {
    Serializer<T>::Write(this, value);
  }
  template <typename T>
  bool ReadArray(T* values, size_t count) {
    return std::all_of(values, values + count, [this](T& value) { return Read(&value); });
  }
  template <typename T>
  void WriteArray(const T* values, size_t count) {
    std::for_each(values, values + count, [this](const T& value) { Write(value); });
  }
};

template <typename T, typename>
struct Serializer {
  static_assert(std::is_trivially_copyable_v<T> && std::endian::native == std::endian::little);
  static bool Read(Stream* stream, T* value) { return stream->Read(value, sizeof(T)) == sizeof(T); }
  static void Write(Stream* stream, const T& value) { stream->Write(&value, sizeof(T)); }
};

template <typename List, typename Item>
struct ListSerializer {
  static bool Read(Stream* stream, List* list) {
    uint64_t count;
    if (!stream->Read(&count)) return false;
    std::vector<Item> items(count);
    if (!stream->ReadArray(items.data(), items.size())) return false;
    if constexpr (std::is_same_v<Item, char>) {
      *list = List(items.data(), items.size());
    } else {
      *list = List(items.begin(), items.end());
    }
    return true;
  }
  static void Write(Stream* stream, const List& list) {
    stream->Write<uint64_t>(list.size());
    for (size_t index = 0; index < list.size(); ++index) stream->Write<Item>(list.at(index));
  }
};

template <>
struct Serializer<std::string> : ListSerializer<std::string, char> {};
template <>
struct Serializer<ffi::String> : ListSerializer<ffi::String, char> {};
template <typename T>
struct Serializer<std::vector<T>> : ListSerializer<std::vector<T>, T> {};
template <typename T>
struct Serializer<ffi::Array<T>> {
  static bool Read(Stream* stream, ffi::Array<T>* array) {
    std::vector<T> items;
    if (!stream->Read(&items)) return false;
    *array = ffi::Array<T>(items);
    return true;
  }
  static void Write(Stream* stream, const ffi::Array<T>& array) {
    stream->Write(std::vector<T>(array.begin(), array.end()));
  }
};

class BytesInStream : public Stream {
 public:
  using Stream::Read;
  BytesInStream() = default;
  template <typename Bytes>
  explicit BytesInStream(const Bytes& bytes) : unread_(bytes.data(), bytes.size()) {}
  size_t Read(void* data, size_t size) override {
    const size_t count = unread_.copy(static_cast<char*>(data), size);
    unread_.remove_prefix(count);
    return count;
  }
  size_t Write(const void*, size_t) override { return 0; }

 protected:
  std::string_view unread_;
};

class BytesOutStream : public Stream {
 public:
  using Stream::Write;
  explicit BytesOutStream(std::string* bytes) : bytes_(bytes) {}
  size_t Read(void*, size_t) override { return 0; }
  size_t Write(const void* data, size_t size) override {
    bytes_->append(static_cast<const char*>(data), size);
    return size;
  }

 private:
  std::string* bytes_;
};

class Base64InStream : public BytesInStream {
 public:
  explicit Base64InStream(Stream* encoded) : encoded_(encoded) {}
  void InitPosition() {
    std::string text;
    for (char letter; encoded_->Read(&letter);) text += letter;
    decoded_ = ffi::Base64Decode(text);
    unread_ = {decoded_.data(), decoded_.size()};
  }

 private:
  Stream* encoded_;
  ffi::Bytes decoded_;
};

class Base64OutStream : public BytesOutStream {
 public:
  explicit Base64OutStream(Stream* encoded) : BytesOutStream(&plain_), encoded_(encoded) {}
  void Finish() {
    const ffi::String text = ffi::Base64Encode(ffi::Bytes(plain_));
    encoded_->Write(text.data(), text.size());
  }

 private:
  Stream* encoded_;
  std::string plain_;
};

// A range for NVIDIA's profiler.
struct NVTXScopedRange {
  explicit NVTXScopedRange(const std::string&) {}
};

inline bool IsNumber(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace tvm::support
