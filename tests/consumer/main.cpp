#include "holder.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  write_under_lock(argv[1]);
}
