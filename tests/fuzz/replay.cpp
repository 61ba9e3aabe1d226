// Stands in for libFuzzer's main function: runs the target once on the file that the argument names. The target aborts
// if the input breaks what it requires.

#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  if (!file) {
    std::cerr << "usage: STARSINK_FUZZ_TARGET=TARGET fuzzer FILE\n";
    return 1;
  }
  const std::vector<uint8_t> input(std::istreambuf_iterator<char>(file), {});
  return LLVMFuzzerTestOneInput(input.data(), input.size());
}
