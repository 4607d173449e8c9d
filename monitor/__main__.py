from weathercam.monitor.cli.main import main

main()
