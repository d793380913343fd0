// Finds the sequence of a FASTA database that aligns best with a query. The file streams to the device in batches, and
// each batch is scored while the next one is read. A plain loop checks every score. With --input-only it times just the
// reading, beside fread and a copy.
//
//   smith_waterman DATABASE.fasta QUERY|--input-only

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <vector>

#include "setup.hpp"

namespace {

constexpr std::size_t kBatch = 64 << 20;
constexpr std::size_t kMostQuery = 256;

// A record is scored by the batch in which it ends. A match gains 2, and a mismatch loses 1; a gap loses 3 for its
// first letter and 1 for each further one.
const char* const kSource = R"(
bool ends_line(uchar c) { return c == '\n' || c == '\r'; }
bool starts_record(global const uchar* text, ulong i) {
  return text[i] == '>' && (i == 0 || ends_line(text[i - 1]) || (i == 3 && text[0] == 0xEF));
}

kernel void find_ends(global const uchar* text, ulong first, ulong size, global ulong* ends, global uint* count) {
  const ulong i = first + get_global_id(0);
  if (i > 0 && starts_record(text, i)) ends[atomic_inc(count)] = i;
  if (i == size - 1) ends[atomic_inc(count)] = size;
}

kernel void score(global const uchar* text, global const ulong* ends, global const uint* count,
                  global const uchar* query, uint length, global long2* results, global uint* scored, uint room) {
  for (uint record = get_global_id(0); record < *count; record += get_global_size(0)) {
    long start = ends[record] - 1;
    while (start >= 0 && !starts_record(text, start)) --start;
    if (start < 0) continue;
    int h[256], e[256], best = 0;
    for (uint j = 0; j < length; ++j) h[j] = e[j] = 0;
    bool skipping = false;
    for (ulong i = start; i < ends[record]; ++i) {
      const uchar letter = text[i] & ~32;
      skipping = i == start || text[i] == ';' || (skipping && !ends_line(text[i]));
      if (skipping || letter < 'A' || letter > 'Z') continue;
      for (int j = 0, diagonal = 0, left = 0, f = 0; j < length; ++j) {
        e[j] = max(e[j] - 1, h[j] - 3);
        f = max(f - 1, left - 3);
        left = max(max(0, diagonal + (letter == query[j] ? 2 : -1)), max(e[j], f));
        diagonal = h[j];
        best = max(best, h[j] = left);
      }
    }
    const uint slot = atomic_inc(scored);
    if (slot < room) results[slot] = (long2)(start, best);
  }
})";

struct Hit {
  std::string name;
  cl_long score = 0;
};

std::string letters_of(const std::string& text) {
  std::string letters;
  for (const unsigned char c : text) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::toupper(c));
  }
  return letters;
}

int align(const std::string& a, const std::string& b) {
  struct Cell {
    int best, gap_in_a, gap_in_b;
  };
  std::vector<Cell> above(b.size() + 1), row(b.size() + 1);
  int best = 0;
  for (const char letter : a) {
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j].gap_in_a = std::max(row[j - 1].gap_in_a - 1, row[j - 1].best - 3);
      row[j].gap_in_b = std::max(above[j].gap_in_b - 1, above[j].best - 3);
      row[j].best = std::max({0, above[j - 1].best + (letter == b[j - 1] ? 2 : -1), row[j].gap_in_a, row[j].gap_in_b});
      best = std::max(best, row[j].best);
    }
    above.swap(row);
  }
  return best;
}

// By each record's offset in the file.
std::map<cl_long, Hit> search_plainly(const std::string& path, const std::string& query) {
  std::ifstream file(path, std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) throw std::runtime_error(path + " is compressed, or not ASCII or UTF-8");
  std::map<cl_long, std::array<std::string, 2>> records;
  for (std::size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find_first_of("\r\n", at), text.size());
    const std::string line = text.substr(at, end - at);
    if (line.starts_with('>')) {
      records[static_cast<cl_long>(at)][0] = line.substr(1, line.find_last_not_of(" \t"));
    } else if (!records.empty()) {
      records.rbegin()->second[1] += letters_of(line.substr(0, line.find(';')));
    }
  }
  if (records.empty()) throw std::runtime_error(path + " is not FASTA: no line starts with '>'");
  std::map<cl_long, Hit> hits;
  for (const auto& [offset, record] : records) hits[offset] = {record[0], align(record[1], query)};
  return hits;
}

// `on_batch` gets each batch's offset, size and event as soon as it is queued.
void stream_in(cl_command_queue queue, std::FILE* file, cl_mem text, std::size_t size,
               const std::function<void(cl_ulong, std::size_t, cl_event)>& on_batch) {
  std::vector<cl_event> reads;
  for (std::size_t offset = 0; offset < size; offset += kBatch) {
    const std::size_t length = std::min(kBatch, size - offset);
    check(clEnqueueWriteBufferFromStdioFile(queue, text, CL_FALSE, offset, length, file, 0, nullptr,
                                            &reads.emplace_back()));
    on_batch(offset, length, reads.back());
  }
  check(clWaitForEvents(reads.size(), reads.data()));
}

bool search(const std::string& path, std::FILE* file, cl_ulong size, std::string query) {
  if (query.empty() || query.size() > kMostQuery) throw std::runtime_error("the query needs 1 to 256 letters");
  const std::map<cl_long, Hit> expected = search_plainly(path, query);
  const OpenCl cl(kSource);
  cl_command_queue computing = cl.queue();
  std::vector<cl_long2> results(expected.size());
  cl_uint zero = 0;
  cl_mem text = cl.buffer(size), ends = cl.buffer((results.size() + 1) * sizeof(cl_ulong)),
         count = cl.buffer(sizeof zero);
  cl_mem letters = cl.buffer(query.size(), query.data()), scored = cl.buffer(sizeof zero, &zero);
  cl_mem scores = cl.buffer(results.size() * sizeof(cl_long2), results.data());
  stream_in(cl.queue(), file, text, size, [&](cl_ulong offset, std::size_t length, cl_event read) {
    check(clEnqueueFillBuffer(computing, count, &zero, sizeof zero, 0, sizeof zero, 0, nullptr, nullptr));
    cl.launch(computing, "find_ends", length, read, text, offset, size, ends, count);
    cl.launch(computing, "score", 1 << 16, nullptr, text, ends, count, letters, static_cast<cl_uint>(query.size()),
              scores, scored, static_cast<cl_uint>(results.size()));
  });
  check(clEnqueueReadBuffer(computing, scores, CL_TRUE, 0, results.size() * sizeof(cl_long2), results.data(), 0,
                            nullptr, nullptr));

  std::map<cl_long, cl_long> got;
  for (const cl_long2& result : results) got[result.s[0]] = result.s[1];
  const bool right =
      std::equal(got.begin(), got.end(), expected.begin(), expected.end(),
                 [](const auto& a, const auto& b) { return a.first == b.first && a.second == b.second.score; });
  const auto best = std::max_element(got.begin(), got.end(), [](auto a, auto b) { return a.second < b.second; });
  if (right) {
    std::printf("right  %zu sequences, best score %ld: %s\n", got.size(), best->second,
                expected.at(best->first).name.c_str());
  }
  if (!right) std::puts("WRONG");
  return right;
}

void time_input(std::FILE* file, std::size_t size) {
  const OpenCl cl(kSource);
  cl_command_queue queue = cl.queue();
  cl_mem text = cl.buffer(size);
  std::vector<char> host(size);
  std::array<std::array<double, 9>, 2> seconds{};
  for (std::size_t turn = 0; turn < 2 * seconds[0].size(); ++turn) {
    if (std::fseek(file, 0, SEEK_SET) != 0) throw std::runtime_error("the file cannot be read again");
    const auto began = std::chrono::steady_clock::now();
    if (turn % 2 == 0) {
      if (std::fread(host.data(), 1, size, file) != size) throw std::runtime_error("the file has shrunk");
      check(clEnqueueWriteBuffer(queue, text, CL_TRUE, 0, size, host.data(), 0, nullptr, nullptr));
    } else {
      stream_in(queue, file, text, size, [](cl_ulong, std::size_t, cl_event) {});
    }
    check(clFinish(queue));
    seconds[turn % 2][turn / 2] = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  }
  for (auto& each : seconds) std::sort(each.begin(), each.end());
  std::printf("read, then copy: %.1f ms\nstreamed: %.1f ms\n", seconds[0][4] * 1e3, seconds[1][4] * 1e3);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: smith_waterman DATABASE.fasta QUERY|--input-only");
  const std::size_t size = std::filesystem::file_size(argv[1]);
  std::FILE* const file = std::fopen(argv[1], "rb");
  if (file == nullptr) throw std::runtime_error(std::string("cannot open ") + argv[1]);
  if (std::string(argv[2]) != "--input-only") return search(argv[1], file, size, letters_of(argv[2])) ? 0 : 1;
  time_input(file, size);
} catch (const std::exception& error) {
  std::fprintf(stderr, "smith_waterman: %s\n", error.what());
  return 1;
}
