"""What tests/hardware runs inside a lease. It prints what it saw, as JSON.

usage: job.py NODE...
"""

import ctypes
import errno
import json
import os
import shutil
import subprocess
import sys
import uuid

THREADS = 64

# Each thread stores the square of its number. The driver compiles this, so no toolkit is needed.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 results)
{
    .reg .u32 %r<2>;
    .reg .u64 %a<2>;
    ld.param.u64 %a0, [results];
    cvta.to.global.u64 %a0, %a0;
    mov.u32 %r0, %tid.x;
    mul.lo.u32 %r1, %r0, %r0;
    mul.wide.u32 %a1, %r0, 4;
    add.u64 %a0, %a0, %a1;
    st.global.u32 [%a0], %r1;
    ret;
}
"""


class CudaError(Exception):
    pass


def try_node(path: str) -> str:
    try:
        os.close(os.open(os.environ.get("GPUWARD_ROOT", "") + path, os.O_RDONLY))
    except OSError as error:
        return errno.errorcode[error.errno or 0]
    return "opened"


def run_kernel(cuda: ctypes.CDLL) -> dict[str, object]:
    def call(name: str, *arguments: object) -> None:
        if code := getattr(cuda, name)(*arguments):
            raise CudaError(f"{name} returned {code}")

    count, device, identity = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    memory, results = ctypes.c_uint64(), (ctypes.c_uint32 * THREADS)()
    size = ctypes.c_size_t(ctypes.sizeof(results))
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))

    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    call("cuDeviceGet", ctypes.byref(device), 0)
    # Only the second form tells a MIG slice from its card.
    get_uuid = "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    call(get_uuid, identity, device)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), KERNEL)
    call("cuModuleGetFunction", ctypes.byref(function), module, b"square")
    call("cuMemAlloc_v2", ctypes.byref(memory), size)
    call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
    call("cuMemcpyDtoH_v2", results, memory, size)
    return {
        "count": count.value,
        "uuid": str(uuid.UUID(bytes=identity.raw)),
        "correct": list(results) == [number * number for number in range(THREADS)],
    }


def try_cuda() -> dict[str, object]:
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return {"absent": "it is not NVIDIA's"}
    try:
        return run_kernel(ctypes.CDLL("libcuda.so.1"))
    except OSError as error:
        return {"absent": str(error)}
    except CudaError as error:
        return {"error": str(error)}


def list_by_smi() -> object:
    if not shutil.which("nvidia-smi"):
        return None
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout


if __name__ == "__main__":
    status = json.loads(subprocess.check_output(["gpuward", "status", "--json"]))
    (lease,) = (lease for lease in status["leases"] if lease["id"] == os.environ["GPUWARD_LEASE"])
    seen = {
        "confined": lease["enforcement"]["confinement"] == "kernel",
        "why": status["unconfined-reason"],
        "nodes": {node: try_node(node) for node in sys.argv[1:]},
        "cuda": try_cuda(),
        "smi": list_by_smi(),
    }
    print(json.dumps(seen))
