from respcli.cli.main import main

main()
