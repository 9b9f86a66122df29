from perfcast.cli import main

main()
