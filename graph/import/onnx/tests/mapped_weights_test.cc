#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/reader/model.h"
#include "gtest/gtest.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;
using ::testing::HasSubstr;

// A model whose only output is the initializer "w".
class MappedWeights : public testing::Test {
 protected:
  static constexpr int kCount = 20'000;

  MappedWeights() {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    proto_.add_opset_import()->set_version(13);
    proto_.mutable_graph()->add_output()->set_name("w");
  }
  ~MappedWeights() override { fs::remove_all(folder_); }

  TensorProto& Add(const std::string& name, TensorProto::DataType type, int64_t count = kCount) {
    TensorProto& tensor = *proto_.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(type);
    tensor.add_dims(count);
    return tensor;
  }

  void AddExternal(const std::string& name, int64_t count = kCount, int64_t offset = 0) {
    TensorProto& tensor = Add(name, TensorProto::UINT8, count);
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", name), std::pair("offset", absl::StrCat(offset))}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  // The file is dated back, as a clock may not tick between two writes.
  void Write(const std::string& name, const std::string& bytes) const {
    const bool is_new = !fs::exists(folder_ / name);
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    if (is_new)
      fs::last_write_time(folder_ / name, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }

  absl::StatusOr<Model> Read() const {
    Write("model.onnx", proto_.SerializeAsString());
    return ReadModel(folder_ / "model.onnx");
  }

  // The last element, or the error.
  static std::string Last(const SharedTensor& tensor) {
    const absl::StatusOr<SharedTensor> loaded = HostTensor::Load(tensor);
    if (!loaded.ok()) return loaded.status().ToString();
    return absl::StrCat((*loaded)->Get(tensor->elements() - 1));
  }

  static int64_t ResidentPages() {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages;
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "mapped";
  ::onnx::ModelProto proto_;
};

TEST_F(MappedWeights, BorrowsEachKindOfLargeDataAndCopiesTheRest) {
  Add("w", TensorProto::UINT8).set_raw_data(std::string(kCount, 7));
  Add("floats", TensorProto::FLOAT).mutable_float_data()->Resize(kCount, 1.5);
  Add("small", TensorProto::UINT8, 2).set_raw_data("\1\2");
  Add("doubles", TensorProto::DOUBLE).mutable_double_data()->Resize(kCount, 0.1);
  Add("varints", TensorProto::INT32).mutable_int32_data()->Resize(kCount, 300);
  Add("flags", TensorProto::BOOL).set_raw_data(std::string(kCount, 1));
  Add("loose_flags", TensorProto::BOOL).set_raw_data(std::string(kCount, 9));
  ::onnx::NodeProto& node = *proto_.mutable_graph()->add_node();
  node.set_op_type("Constant");
  node.add_output("c");
  node.add_attribute()->set_name("value");
  *node.mutable_attribute(0)->mutable_t() = proto_.graph().initializer(1);

  std::string bytes = proto_.SerializeAsString();
  const Model from_small_file = Read().value();
  proto_.set_doc_string(std::string(4 << 20, ' '));
  const Model from_file = Read().value();
  const Model from_memory = ReadModelBytes(std::as_bytes(std::span(bytes))).value();
  bytes.assign(bytes.size(), 0);
  for (const Model* model : {&from_file, &from_small_file, &from_memory}) {
    auto tensors = model->initializers;
    tensors["c"] = std::get<SharedTensor>(model->nodes.at(0).attributes.at("value"));
    for (const auto& [name, last, borrows] :
         std::vector<std::tuple<std::string, std::string, bool>>{{"w", "7", true},
                                                                 {"floats", "1.5", true},
                                                                 {"small", "2", false},
                                                                 {"doubles", "0.1", true},
                                                                 {"varints", "300", false},
                                                                 {"flags", "1", true},
                                                                 {"loose_flags", "1", false},
                                                                 {"c", "1.5", true}}) {
      EXPECT_EQ(Last(tensors.at(name)), last) << name;
      EXPECT_EQ(tensors.at(name)->has_loader(), borrows && model == &from_file) << name;
    }
  }
}

TEST_F(MappedWeights, RefusesLargeDataThatIsUnsound) {
  TensorProto& tensor = Add("w", TensorProto::INT32);
  tensor.mutable_float_data()->Resize(kCount, 1);
  EXPECT_THAT(Read().status().ToString(), HasSubstr("not in a field for s32"));
  tensor.clear_float_data();
  tensor.set_raw_data(std::string(kCount, 1));
  EXPECT_THAT(Read().status().ToString(), HasSubstr("has 20000 bytes"));
  tensor.set_data_type(TensorProto::UINT8);
  proto_.clear_opset_import();
  const std::string bytes = proto_.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_TRUE(absl::IsInvalidArgument(
        ReadModelBytes(std::as_bytes(std::span(bytes).first(size))).status()));
  }
}

TEST_F(MappedWeights, RefusesExternalDataForAModelInMemory) {
  AddExternal("w");
  const std::string bytes = proto_.SerializeAsString();
  EXPECT_THAT(ReadModelBytes(std::as_bytes(std::span(bytes))).status().ToString(),
              HasSubstr("initializer 'w': its data is in the external file 'w'"));
}

TEST_F(MappedWeights, ReadsAPipe) {
  Add("w", TensorProto::UINT8).set_raw_data(std::string(kCount, 7));
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { Write("pipe", proto_.SerializeAsString()); });
  EXPECT_EQ(Last(ReadModel(folder_ / "pipe").value().initializers.at("w")), "7");
}

// The first files keep a descriptor, and the last do not.
TEST_F(MappedWeights, NoticesChangesInPlaceAmongMoreFilesThanCanBeOpen) {
  constexpr int kFiles = 300;
  Add("w", TensorProto::UINT8, 1).set_raw_data("a");
  for (int i = 0; i < kFiles; ++i) {
    AddExternal(absl::StrCat(i));
    Write(absl::StrCat(i), std::string(kCount, 7));
  }
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const absl::Cleanup restore = [limit] { setrlimit(RLIMIT_NOFILE, &limit); };
  limit.rlim_cur = kFiles / 2;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  const Model model = Read().value();
  const std::string other(kCount, 8);
  for (int next : {0, kFiles - 6}) {
    const auto after = [&](const auto& change) {
      const std::string name = absl::StrCat(next++);
      EXPECT_TRUE(model.initializers.at(name)->has_loader());
      change(name);
      return Last(model.initializers.at(name));
    };
    const auto move_and_write = [&](const std::string& bytes) {
      return after([&](const std::string& name) {
        fs::rename(folder_ / name, folder_ / "moved");
        Write("moved", bytes);
      });
    };
    EXPECT_EQ(after([&](const std::string& name) { fs::remove(folder_ / name); }), "7");
    EXPECT_EQ(after([&](const std::string& name) {
                Write("new", other);
                fs::rename(folder_ / "new", folder_ / name);
              }),
              "7");
    for (const std::string& bytes : {other, std::string("cut")}) {
      EXPECT_THAT(after([&](const std::string& name) { Write(name, bytes); }),
                  HasSubstr("was changed"));
      EXPECT_THAT(move_and_write(bytes), HasSubstr("was changed"));
    }
  }
}

TEST_F(MappedWeights, MapsATensorPastTwoGigabytesAndKeepsNoPages) {
  constexpr int64_t kHuge = int64_t{5} << 30;
  constexpr int64_t kPages = 8192;
  AddExternal("w", kHuge, 3);
  Write("w", "");
  fs::resize_file(folder_ / "w", kHuge + 2);
  std::ofstream(folder_ / "w", std::ios::app) << '\7';
  const SharedTensor weights = Read().value().initializers.at("w");
  EXPECT_EQ(Last(weights), "7");
  SharedTensor loaded = HostTensor::Load(weights).value();
  const int64_t before = ResidentPages();
  for (int64_t page = 0; page < kPages; ++page) ASSERT_EQ(loaded->Get(page * getpagesize()), 0);
  EXPECT_GT(ResidentPages(), before + kPages / 2);
  loaded = nullptr;
  EXPECT_LT(ResidentPages(), before + kPages / 2);
}

}  // namespace
}  // namespace tessera::graph::onnx
