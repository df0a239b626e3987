#include "cl/runtime/device.h"

#include <cstdlib>

#include "cl/runtime/internals.h"
#include "cl/runtime/testing.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

Device Made(const char* name, const char* vendor, DeviceKind kind = DeviceKind::kGpu,
            const char* version = "OpenCL 3.0") {
  return {.info = {.name = name, .vendor = vendor, .version = version, .kind = kind}};
}

void ExpectGpus(Target target, const char* vendor, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    EXPECT_EQ(NameOf(DetectTarget(Made(name, vendor).info)), NameOf(target)) << name;
  }
}

TEST(DetectTarget, MaliGenerations) {
  ExpectGpus(
      Target::kMaliMidgard, "ARM",
      {"Mali-T604", "Mali-T628", "Mali-T720", "Mali-T760", "Mali-T860 (Panfrost)", "Mali-T880"});
  ExpectGpus(Target::kMaliBifrost, "ARM",
             {"Mali-G31", "Mali-G51", "Mali-G52 r1p0", "Mali-G52 r1 (Panfrost)", "Mali-G71",
              "Mali-G72", "Mali-G76 MC4 r0p0"});
  ExpectGpus(Target::kMaliValhall, "ARM",
             {"Mali-G57 MC2 r0p1", "Mali-G68", "Mali-G77", "Mali-G78", "Mali-G78AE", "Mali-G310",
              "Mali-G510", "Mali-G610 MC6 r0p0", "Mali-LODX r0p0", "Mali-G710",
              "Mali-G715-Immortalis MC11 r1p2", "Immortalis-G720", "Mali-G925-Immortalis MC12",
              "Mali-G1-Ultra MC12"});
}

TEST(DetectTarget, OtherGpus) {
  ExpectGpus(Target::kAdreno, "QUALCOMM", {"QUALCOMM Adreno(TM)", "QUALCOMM Adreno(TM) 750"});
  ExpectGpus(Target::kAdreno, "Microsoft", {"Qualcomm(R) Adreno(TM) X1-85 GPU"});
  ExpectGpus(Target::kAmd, "Advanced Micro Devices, Inc.",
             {"gfx1100", "gfx90a:sramecc+:xnack-", "Ellesmere", "Tahiti"});
  ExpectGpus(Target::kAmd, "AMD", {"AMD Radeon Pro 5500M Compute Engine", "gfx1030"});
  ExpectGpus(Target::kIntel, "Intel(R) Corporation",
             {"Intel(R) UHD Graphics 630", "Intel(R) Iris(R) Xe Graphics [0x9a49]",
              "Intel(R) Arc(TM) A770 Graphics"});
  ExpectGpus(Target::kIntel, "Intel", {"Iris Pro", "Mesa Intel(R) UHD Graphics 620 (KBL GT2)"});
  ExpectGpus(Target::kNvidia, "NVIDIA Corporation",
             {"NVIDIA H200", "NVIDIA GeForce RTX 4090", "Tesla T4", "Quadro P2000"});
  ExpectGpus(Target::kGeneric, "Apple", {"Apple M1", "Apple M3 Max"});
  ExpectGpus(Target::kGeneric, "Imagination Technologies",
             {"PowerVR Rogue GE8320", "PowerVR B-Series BXE-4-32"});
  EXPECT_EQ(DetectTarget(Made("FD740", "", DeviceKind::kGpu, "OpenCL 3.0 Adreno(TM) 740").info),
            Target::kAdreno);
}

TEST(DetectTarget, ProcessorsAndSimulatorsAreNotTheirMakersGpus) {
  for (const auto& [name, vendor] :
       {std::pair{"Intel(R) Core(TM) i7-8700K CPU @ 3.70GHz", "Intel(R) Corporation"},
        {"AMD Ryzen 7 5700G with Radeon Graphics", "Intel(R) Corporation"},
        {"pthread-znver3-AMD EPYC 7B13", "AuthenticAMD"},
        {"cpu-cortex-a76", "ARM"}}) {
    EXPECT_EQ(DetectTarget(Made(name, vendor, DeviceKind::kCpu).info), Target::kCpu) << name;
  }
  EXPECT_EQ(DetectTarget(Made("Oclgrind Simulator", "Oclgrind", DeviceKind::kOther).info),
            Target::kGeneric);
  EXPECT_EQ(DetectTarget(Made("Intel(R) FPGA Emulation Device", "Intel", DeviceKind::kOther).info),
            Target::kGeneric);
}

TEST(MatchDevice, ByIndexKindOrName) {
  const std::vector devices = {
      Made("cpu-Intel(R) Xeon(R)", "GenuineIntel", DeviceKind::kCpu, "OpenCL 3.0 PoCL"),
      Made("GeForce RTX 4090", "NVIDIA Corporation"), Made("Intel(R) Arc(TM) A770", "Intel")};
  for (const auto& [selector, index] : {std::pair{"", 1},
                                        {"gpu", 1},
                                        {"CPU", 0},
                                        {"2", 2},
                                        {" 0 ", 0},
                                        {"xeon", 0},
                                        {"4090", 1},
                                        {"nvidia", 1},
                                        {"pocl", 0},
                                        {"intel", 2}}) {
    EXPECT_EQ(Must(MatchDevice(devices, selector)), index) << selector;
  }
  for (const char* selector : {"3", "-1", "mali"}) {
    ExpectError(MatchDevice(devices, selector).status(), absl::StatusCode::kNotFound,
                "1: GeForce RTX 4090");
  }
  EXPECT_EQ(Must(MatchDevice(std::span(devices).first(1), "")), 0);
  EXPECT_FALSE(MatchDevice(std::span(devices).first(1), "gpu").ok());
}

TEST(SelectDevice, AnExplicitSelectorBeatsTheEnvironment) {
  const char* variable = std::getenv("TESSERA_DEVICE");
  const std::string before = variable != nullptr ? variable : "";
  setenv("TESSERA_DEVICE", "no such device", /*replace=*/1);
  ExpectError(SelectDevice().status(), absl::StatusCode::kNotFound, "TESSERA_DEVICE");
  EXPECT_EQ(Must(SelectDevice("0")).id, Must(ListDevices())[0].id);
  setenv("TESSERA_DEVICE", before.c_str(), /*replace=*/1);
}

TEST(Context, ForcesATargetButNoInstructions) {
  const Context context = Must(Context::Create("", {.target = Target::kAdreno}));
  EXPECT_EQ(context.info().target, Target::kAdreno);
  EXPECT_EQ(context.info().extensions, TestContext().info().extensions);
  EXPECT_EQ(context.info().nvidia_compute_capability,
            TestContext().info().nvidia_compute_capability);
}

TEST(Context, WrapsTheCallersQueue) {
  const Context wrapped = Must(Context::Wrap(TestContext().queue()));
  EXPECT_EQ(wrapped.get(), TestContext().get());
  EXPECT_EQ(wrapped.info().name, TestContext().info().name);
  ExpectInvalid(Context::Wrap(nullptr), "null");
  ExpectInvalid(wrapped.WithQueue(Must(Context::Create()).queue()), "another context");
}

TEST(Context, ChecksOnceForAllCopies) {
  const Context context = Must(Context::Create());
  int calls = 0;
  const auto check = [&] { return Unimplemented("call ", ++calls); };
  ExpectUnimplemented(RuntimeInternals::CheckOnce(context, "feature", check), "call 1");
  ExpectUnimplemented(RuntimeInternals::CheckOnce(Must(context.WithNewQueue()), "feature", check),
                      "call 1");
  ExpectUnimplemented(RuntimeInternals::CheckOnce(context, "another", check), "call 2");
}

}  // namespace
}  // namespace tessera
