/* A plain C user: rank 0 reads a file into its device and sends it to rank 1's host. It leaves everything for
   MPI_Finalize and the process's end to release. */

#define CL_TARGET_OPENCL_VERSION 120
#include <headrace/cl_data_transfer.h>
#include <string.h>

int main(int argc, char** argv) {
  static const char kText[] = "from a file, through a device, to a peer";
  char got[sizeof kText] = "";
  int threading = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof kText, NULL, NULL);
  FILE* file = tmpfile();
  fwrite(kText, 1, sizeof kText, file);
  rewind(file);
  if (clEnqueueWriteBufferFromStdioFile(queue, buffer, CL_FALSE, 0, sizeof kText, file, 0, NULL, NULL) != CL_SUCCESS ||
      clEnqueueSendBuffer(queue, buffer, CL_FALSE, 0, sizeof kText, rank == 0 ? 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD, 0,
                          NULL, NULL) != CL_SUCCESS) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  if (rank == 1) MPI_Recv(got, sizeof got, MPI_CL_MEM, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return rank == 1 && strcmp(got, kText) != 0;
}
