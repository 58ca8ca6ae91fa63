from robot_controller.cli import main

if __name__ == "__main__":
    main()
