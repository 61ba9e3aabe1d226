// Hosts a mock Kafka cluster on loopback for a while, for soaks and for trying the Kafka source by hand.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "kafka/mock/cluster.h"

int main(int argc, char** argv) {
  const long partitions = argc == 4 ? std::strtol(argv[2], nullptr, 10) : 0;
  const long seconds = argc == 4 ? std::strtol(argv[3], nullptr, 10) : 0;
  if (partitions <= 0 || seconds <= 0) {
    std::cerr << "usage: mock_kafka TOPIC PARTITIONS SECONDS\nPrints the broker's address, and stops after SECONDS.\n";
    return 64;
  }
  starsink::test::MockKafka kafka;
  kafka.create_topic(argv[1], static_cast<int>(partitions));
  std::cout << kafka.address() << '\n' << std::flush;
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
}
