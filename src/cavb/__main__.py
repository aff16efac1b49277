from cavb.cli import main

main()
