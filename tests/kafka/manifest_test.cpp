#include <fmt/format.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "base/text.h"
#include "config/loader.h"
#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

class KubernetesManifest : public KafkaJob {
 protected:
  KubernetesManifest() {
    for (const YAML::Node& object : YAML::LoadAllFromFile("config/kubernetes/starsink.yaml"))
      objects_.emplace(object["kind"].Scalar(), object);
  }

  static YAML::Node named(const YAML::Node& list, const std::string& name) {
    for (const YAML::Node& item : list) {
      if (item["name"].Scalar() == name) return item;
    }
    throw std::runtime_error("the manifest has nothing named " + name);
  }
  YAML::Node pod() { return objects_.at("Deployment")["spec"]["template"]["spec"]; }
  YAML::Node container() { return pod()["containers"][0]; }
  std::string mount_path(const std::string& volume) {
    return named(container()["volumeMounts"], volume)["mountPath"].Scalar();
  }
  config::Settings settings() {
    const config::Loaded loaded =
        config::parse_settings(objects_.at("ConfigMap")["data"]["pipeline.yaml"].Scalar(), "pipeline.yaml");
    EXPECT_THAT(loaded.problems, testing::IsEmpty());
    return loaded.settings;
  }

  std::map<std::string, YAML::Node> objects_;  ///< By kind.
};

TEST_F(KubernetesManifest, FitsThePipelineFileInIt) {
  const config::Settings job = settings();
  const YAML::Node deployment = objects_.at("Deployment")["spec"];
  EXPECT_EQ(deployment["replicas"].as<int>(), 1);
  EXPECT_EQ(deployment["strategy"]["type"].Scalar(), "Recreate");
  EXPECT_GT(std::chrono::seconds(pod()["terminationGracePeriodSeconds"].as<int>()), job.pipeline.shutdown_timeout);
  EXPECT_EQ(job.pipeline.metrics_listen.value().host, "0.0.0.0");

  const std::string limit = container()["resources"]["limits"]["memory"].Scalar();
  ASSERT_THAT(limit, testing::EndsWith("Mi"));
  EXPECT_GT(std::stoul(limit) << 20,
            2 * job.sink.buffer_size * job.sink.parallelism + (48 << 20) + 6 * job.pipeline.max_line_size);

  EXPECT_EQ(job.sink.spill_directory, mount_path("data"));
  EXPECT_THAT(job.pipeline.dead_letter, testing::StartsWith(mount_path("data") + "/"));
  const auto name_of = [&](const char* kind) { return objects_.at(kind)["metadata"]["name"].Scalar(); };
  const YAML::Node volumes = pod()["volumes"];
  EXPECT_EQ(named(volumes, "data")["persistentVolumeClaim"]["claimName"].Scalar(), name_of("PersistentVolumeClaim"));
  EXPECT_EQ(named(volumes, "config")["configMap"]["name"].Scalar(), name_of("ConfigMap"));
  EXPECT_EQ(named(volumes, "secret")["secret"]["secretName"].Scalar(), name_of("Secret"));
}

TEST_F(KubernetesManifest, RunsAProcessThatAnswersItsProbesAndStoresRows) {
  // The pod gets a loopback address of its own, so that it can have the manifest's port. Its root is a directory.
  const int id = getpid();
  const std::string pod_address = fmt::format("127.{}.{}.{}", 1 + (id >> 16), id >> 8 & 255, id & 255);
  const std::string& root = directory_.path();
  const auto& server = server_.sink_options();
  std::string file = objects_.at("ConfigMap")["data"]["pipeline.yaml"].Scalar();
  replace_all(file, "0.0.0.0", pod_address);
  replace_all(file, "kafka:9092",
              kafka_.address() + "\n  properties.session.timeout.ms: 3000\n  properties.heartbeat.interval.ms: 200");
  replace_all(file, "jdbc:mysql://starrocks-fe:9030", server.at("jdbc-url"));
  replace_all(file, "starrocks-fe:8030", server.at("load-url"));
  for (const char* volume : {"secret", "data"}) replace_all(file, mount_path(volume), root + mount_path(volume));
  directory_.write(mount_path("config") + "/pipeline.yaml", file);
  for (const auto& entry : objects_.at("Secret")["stringData"])
    directory_.write(mount_path("secret") + "/" + entry.first.Scalar(), server.at("password"));
  std::filesystem::create_directories(root + mount_path("data"));
  std::vector<std::string> command{starsink_binary()};
  for (const auto& argument : container()["args"].as<std::vector<std::string>>())
    command.push_back(argument.starts_with('/') ? root + argument : argument);

  const auto probe = [&](const char* name) {
    const YAML::Node request = container()[name]["httpGet"];
    const std::string port = named(container()["ports"], request["port"].Scalar())["containerPort"].Scalar();
    return run_process({"curl", "--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{http_code}",
                        fmt::format("http://{}:{}{}", pod_address, port, request["path"].Scalar())})
        .out;
  };
  server_.execute("CREATE DATABASE shop");
  server_.create_table("shop.orders", "id INT NOT NULL, note VARCHAR(100)", "id");
  kafka_.create_topic("pg.public.orders", 1);
  kafka_.produce("pg.public.orders", 0, debezium_row("orders", 1), R"({"id":1})");
  kafka_.flush();
  server_.sandbox().inject("sql:hold");
  Process& process = processes_.emplace_back(command);
  ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0; }));
  EXPECT_EQ(probe("startupProbe"), "200");
  EXPECT_EQ(probe("livenessProbe"), "200");
  EXPECT_EQ(probe("readinessProbe"), "503");
  server_.sandbox().release();
  EXPECT_TRUE(has_rows("SELECT id FROM shop.orders", {{"1"}}));
  EXPECT_TRUE(eventually([&] { return probe("readinessProbe") == "200"; }));
  stop(process);
}

}  // namespace
}  // namespace starsink::test
