<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item" android:paddingVertical="0dp">
    <include android:id="@+id/heading" layout="@layout/confirm_label" />
</FrameLayout>
