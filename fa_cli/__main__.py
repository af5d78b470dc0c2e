from fa_cli.cli.app import main

main()
