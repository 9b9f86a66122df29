Mini-Application Name: miniFE
Global Run Parameters: 
  dimensions: 
    nx: 40
    ny: 50
    nz: 60
  load_imbalance: 0
  OpenMP Max Threads:: 3
  number of processors: 8
Platform: 
  hostname: builder
CG solve: 
  Total: 
    Total CG Time: 1.5
Total Program Time: 2.12575
