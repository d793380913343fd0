// The formats that people write by hand.

#include "cli/checksum_list.hpp"
#include "formats/matrix_market.hpp"
#include "fuzz/harness.hpp"

namespace headrace::fuzz {
namespace {

formats::MatrixEntries read_matrix(ByteView text) {
  static ThreadPool workers(1);
  return formats::read_matrix_market(file_holding(text), workers);
}

// A long comment after the first line, so that the reader's first block of 256 KiB ends somewhere in the others.
Bytes across_blocks(ByteView text, std::size_t first_line) {
  const std::string_view rest = text_of(text.subspan(first_line));
  const std::size_t before_end = first_line + std::hash<std::string_view>()(rest) % (rest.size() + 1);
  std::string padded(text_of(text.first(first_line)));
  padded.append((256 << 10) - std::min<std::size_t>(before_end + 1, 128 << 10), '%').append("\n").append(rest);
  return copy_of(padded);
}

bool parse_matrix_market(ByteView input) {
  const formats::MatrixEntries matrix = read_matrix(input);
  const std::size_t count = matrix.rows.size();
  check(matrix.columns.size() == count && (matrix.values.empty() || matrix.values.size() == 8 * count),
        "each entry has a row, a column and perhaps a value");
  for (std::size_t i = 0; i < count; ++i) {
    check(matrix.rows[i] < matrix.height && matrix.columns[i] < matrix.width, "entries lie in the matrix");
  }
  if (const std::size_t end = text_of(input).find('\n'); end != std::string_view::npos) {
    formats::MatrixEntries again;
    try {
      again = read_matrix(across_blocks(input, end + 1));
    } catch (const Error& error) {
      check(false, std::string("a comment does no harm: ") + error.what());
    }
    check(again.rows == matrix.rows && again.columns == matrix.columns && again.values == matrix.values,
          "a comment changes nothing");
  }
  return true;
}

Seeds matrix_market_seeds() {
  Seeds seeds;
  for (const char* rest : {"coordinate real general\n% note\n3 4 3\n1 1 1.5\n3 4 -2e-3\n2 2 inf\n",
                           "coordinate integer symmetric\r\n3 3 2\r\n2 1 -7\r\n3 3 +9\r\n",
                           "coordinate pattern skew-symmetric\n\n2 2 1\n2 1", "array real general\n2 1\n1\n0\n",
                           "array unsigned-integer symmetric\n2 2\n1\n2\n3\n"}) {
    seeds.push_back(copy_of(std::string("%%MatrixMarket matrix ") + rest));
  }
  return seeds;
}

cli::ChecksumList read_checksums(ByteView text) { return cli::read_checksum_list(file_holding(text).path()); }

bool parse_checksum_list(ByteView input) {
  const cli::ChecksumList list = read_checksums(input);
  std::string written;
  for (const cli::Checksum& each : list.checksums) written += cli::line_naming(each.digest + "  ", each.path) + '\n';
  const std::vector<cli::Checksum> again = read_checksums(bytes_of(written)).checksums;
  const auto same = [](const cli::Checksum& a, const cli::Checksum& b) {
    return a.digest == b.digest && a.path.native() == b.path.native();
  };
  check(std::equal(again.begin(), again.end(), list.checksums.begin(), list.checksums.end(), same),
        "a list can be written again");
  return list.bad_lines.empty();
}

Seeds checksum_list_seeds() {
  return {copy_of("0123abcd  plain\n\\ABCD *with\\nescapes\\\\\n# note\n\n"),
          copy_of("\xef\xbb\xbfSHA256 (a (1)) = 00ff\r\nSHA2-256(b)= 11\r\n")};
}

}  // namespace

Targets text_targets() {
  return {{"matrix-market",
           parse_matrix_market,
           matrix_market_seeds,
           {Errc::invalid_argument, Errc::truncated, Errc::unsupported}},
          {"checksum-list", parse_checksum_list, checksum_list_seeds, {Errc::unsupported}}};
}

}  // namespace headrace::fuzz
