from qrchub.cli import main

main()
