"""A CUDA program for the checks of shares. It is the real counterpart of gpuward-sim-load.

usage: load.py [--busy] [--fault] [--fill] MEBIBYTESM

It takes that much memory besides its context, or with --fill all that it may, prints how that went
as JSON, and holds it until killed.
"""

import ctypes
import json
import os
import signal
import sys

MULTIPROCESSOR_COUNT, MPS_ENABLED = 16, 133  # CUDA's attributes

KERNELS = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin()
{
    .reg .u64 %t<2>;
    .reg .pred %early;
    mov.u64 %t0, %clock64;
AGAIN:
    mov.u64 %t1, %clock64;
    sub.u64 %t1, %t1, %t0;
    setp.lt.u64 %early, %t1, 20000000;
    @%early bra AGAIN;
    ret;
}
.visible .entry fault()
{
    .reg .u64 %nowhere;
    mov.u64 %nowhere, 8;
    st.global.u64 [%nowhere], %nowhere;
    ret;
}
"""

cuda = ctypes.CDLL("libcuda.so.1")
context, module = ctypes.c_void_p(), ctypes.c_void_p()


def attribute(number: int) -> int:
    value = ctypes.c_int()
    cuda.cuDeviceGetAttribute(ctypes.byref(value), number, 0)
    return value.value


def allocate(mebibytes: int) -> int:
    size = ctypes.c_size_t(mebibytes << 20)
    return int(cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), size))


def launch(name: bytes) -> int:
    function = ctypes.c_void_p()
    return int(
        cuda.cuModuleGetFunction(ctypes.byref(function), module, name)
        or cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        or cuda.cuCtxSynchronize()
    )


def main() -> int:
    error = (
        cuda.cuInit(0)
        or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or cuda.cuCtxSetCurrent(context)
        or cuda.cuModuleLoadData(ctypes.byref(module), KERNELS)
        or launch(b"spin")
        or allocate(int(sys.argv[-1].rstrip("M")))
    )
    while "--fill" in sys.argv and not error and not allocate(2):
        pass
    seen = {"error": error, "pid": os.getpid(), "mps": bool(attribute(MPS_ENABLED))}
    print(json.dumps({**seen, "multiprocessors": attribute(MULTIPROCESSOR_COUNT)}), flush=True)
    if "--fault" in sys.argv:
        launch(b"fault")
    while "--busy" in sys.argv and not error:
        error = launch(b"spin")
    if not error:
        signal.pause()
    return 1


if __name__ == "__main__":
    sys.exit(main())
